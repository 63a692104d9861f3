"""Tables: one row is one record."""
