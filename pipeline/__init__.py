"""What the operator touches: commands, terminal output, and starting luigi."""
