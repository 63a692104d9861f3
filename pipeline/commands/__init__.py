"""One small module for each command. cli.py lists them."""
