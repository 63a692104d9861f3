"""Expand a pack's assertions into rules."""
