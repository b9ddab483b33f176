"""Asking a training script's own parser which options it has, and which arguments it takes."""
