"""The parts of a report: its rows, and its web page."""
