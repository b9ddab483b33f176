"""Hydra's configs and multirun overrides."""
