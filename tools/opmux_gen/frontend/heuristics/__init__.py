"""Heuristics files.

templates.py gathers each template's entries and checks the template as a whole. rows.py reads one row.
loading.py reads a file at run time, against what has been compiled.
"""
