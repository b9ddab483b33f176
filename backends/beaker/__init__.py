"""Beaker, through the `beaker` command."""
