"""Tune Studio, over HTTP."""
