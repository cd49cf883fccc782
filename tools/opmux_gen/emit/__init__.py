"""Turns the model into text, and touches no file.

outputs.py names every file of a library and is the place to start. cpp/ writes the C++ and python_stub.py the stub.
summary.py and operator_yaml.py write the output of `opmux check --json` and `opmux import`.
"""
