"""What a sweep takes on the disk, and freeing it."""
