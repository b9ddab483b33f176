"""Jobs on this machine's own GPUs and cores."""
