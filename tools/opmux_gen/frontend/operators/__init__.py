"""Operator files, in the dialect of PyTorch's native_functions.yaml.

entries.py reads each entry by itself, and leaves what it declares of its calls to ../declarations. catalogue.py then
relates the entries: it checks delegates, groups the forms of one computation, and derives those that `autogen` names.
"""
