"""The form behind Compose: a preset as fields of text, and the files around it."""
