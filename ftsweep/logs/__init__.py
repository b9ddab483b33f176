"""Bytes to lines, metrics, progress and failure causes."""
