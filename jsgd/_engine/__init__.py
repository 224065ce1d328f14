"""One pure trajectory, and many of them over all cores."""
