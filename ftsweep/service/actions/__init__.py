"""What can be done to a submitted sweep. The faces reach these through `session`."""
