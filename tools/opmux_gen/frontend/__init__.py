"""Reads a library's YAML files into the model, and reports every mistake with its place.

loader.py is the way in. yaml/ turns a file into nodes that know their line and column. fields.py lists the fields of
every kind of file, and reads the values that need no context. syntax/ parses the small languages inside those values.
operators/ with declarations/, heuristics/, backends.py and selection.py then check each kind of file as a whole.

A mistake raises InputError. A `with diagnostics:` block records it and goes on, so that one run reports them all.
"""
