"""Writes a library's C++: thin wrappers and constant tables, which leave all rules and messages to the runtime.

A caller's function (headers.py) calls through the dispatcher to a wrapper (wrappers.py), which checks the arguments and
calls the author's kernel (kernel_call.py). backends.py gathers each backend's wrappers into a source file, with a table
that registers them. tables.py writes the schemas and the library's record, helped by declarations.py and heuristics.py.
"""
