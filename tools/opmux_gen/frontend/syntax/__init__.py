"""Recursive-descent parsers for the small languages inside YAML scalars: schemas, expressions and dtype names."""
