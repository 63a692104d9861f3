"""Bytes to sightings: one reader per format, behind one patient gate."""
