"""Check a finished build from its evidence up."""
