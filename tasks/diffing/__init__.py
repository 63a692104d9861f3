"""Compare two receipts."""
