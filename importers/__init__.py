"""Bytes to records: a package for each family of formats, behind one scan and one patient gate."""
