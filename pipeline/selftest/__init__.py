"""Ask whether a pathway's settings would notice each fault."""
