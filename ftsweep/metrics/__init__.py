"""What trainers report, read into curves and summaries."""
