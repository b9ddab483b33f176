"""Canaries, retries, early stopping, budgets and search."""
