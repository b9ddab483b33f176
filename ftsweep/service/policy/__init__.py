"""Policies: what a sweep does by itself."""
