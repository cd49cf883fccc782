"""Reads what other tools take, for `opmux import`. cpp_tokens.py scans C++, and torch_library.py finds operators in it."""
