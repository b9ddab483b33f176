"""The names that trainers give to their settings and metrics, and that mark secrets."""
