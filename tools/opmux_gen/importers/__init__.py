"""Reads other tools' input for `opmux import`. cpp_tokens.py scans C++, and torch_library.py finds its operators."""
