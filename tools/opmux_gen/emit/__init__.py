"""Turns the model into text, and touches no file.

outputs.py names every file of a library and is the place to start. cpp/ writes the C++ and python_stub.py the stub.
rows.py encodes the rows of heuristics for the runtime. summary.py, operator_yaml.py and heuristics_yaml.py write the
output of commands.
"""
