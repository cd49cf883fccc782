"""Reads other tools' input: C++ bindings, starting in torch_library.py, and tables of tuned configs."""
