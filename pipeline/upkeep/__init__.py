"""Clean-up, diagnostics and the support bundle."""
