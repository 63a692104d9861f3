"""A hunt for false passes and false alarms. `make sweep` runs all of it, and tests/test_sweep.py a slice."""
