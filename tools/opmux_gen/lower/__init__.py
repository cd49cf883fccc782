"""Lowers the model to C++ terms, so that the emitters only have to lay out text.

names.py chooses identifiers, and clashes.py reports those that would not compile. signatures.py gives the C++ types of
each function and converts arguments between them. instances.py lists the kernels and their template instances.
"""
