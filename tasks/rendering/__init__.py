"""Pages and files for people and for CI servers."""
