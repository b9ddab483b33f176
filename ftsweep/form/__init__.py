"""The model behind the Compose screen."""
