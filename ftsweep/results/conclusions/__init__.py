"""What follows from a ranking: means over seeds, the next step, costs, charts and what to keep."""
