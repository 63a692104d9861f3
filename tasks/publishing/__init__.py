"""Put a run's artifacts in its build folder."""
