"""Detached signatures on receipts."""
