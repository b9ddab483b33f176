"""Ranking one sweep or several, and writing the results as a file or a figure."""
