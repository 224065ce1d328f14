"""What the jobs return: plain data that prints, plots and saves."""
