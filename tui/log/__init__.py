"""Reading a log of any size."""
