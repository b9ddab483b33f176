"""YAML and TOML: from text to plain values that remember how they were written, and back."""
