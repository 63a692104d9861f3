"""Pack approvals and execution plans."""
