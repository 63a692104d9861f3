"""Capture, keep and find evidence."""
