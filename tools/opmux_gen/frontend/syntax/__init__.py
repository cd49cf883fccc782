"""Recursive-descent parsers for the small languages inside YAML scalars: schemas and expressions."""
