"""Assemble the receipt."""
