"""Evaluations in a sweep's life: which are due, approving them, and what they still need."""
