"""Writes the C++ of a library: its headers, wrappers and constant tables."""
