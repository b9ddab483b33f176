"""What a submission would do, worked out before anything is approved."""
