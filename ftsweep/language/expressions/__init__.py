"""The `${{ ... }}` expressions in a preset's values, commands and set-up lines."""
