"""Clean-up, diagnostics and the event log."""
