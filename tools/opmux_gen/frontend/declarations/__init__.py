"""Reads what an entry declares of its calls into a Declaration.

entry.py is the way in, and reads the fields that hold for the whole call. tensors.py reads each tensor's description.
Every expression passes through names.py, which resolves its names and checks its types. bindings.py then checks that a
call gives a value to each name that is used.
"""
