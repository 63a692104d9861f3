"""The review log, and the known issues that it accepts."""
