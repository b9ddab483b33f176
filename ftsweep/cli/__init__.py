"""The commands: thin faces of the service."""
