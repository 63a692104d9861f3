"""Find where each failure began."""
