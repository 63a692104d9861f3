"""Read one boundary's evidence."""
