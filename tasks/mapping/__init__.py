"""Turn raw values into canonical ones."""
