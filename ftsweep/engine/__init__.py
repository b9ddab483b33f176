"""A sweep's life: its state, and the tick that sends, polls and applies policies."""
