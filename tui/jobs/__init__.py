"""The Jobs screen: a live table of one sweep, and what can be done to its trials."""
