"""What runs inside a job. Standard library only."""
