"""One patient's way through the boundaries, and findings across builds."""
