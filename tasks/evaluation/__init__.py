"""Judge the evidence by the rules."""
