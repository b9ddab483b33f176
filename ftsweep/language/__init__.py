"""The preset language: from text to checked layers."""
