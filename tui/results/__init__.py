"""The Results screen and the Failures screen."""
