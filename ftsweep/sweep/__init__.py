"""Presets, their expansion into trials, command lines and warnings."""
