"""Metrics in a job's own output."""
