"""Warnings about a preset that is valid, but probably not what was meant."""
