"""The backend contract, and one adapter for each place where jobs can run."""
