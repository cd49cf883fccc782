"""JSON Schemas of our YAML files, for editors. `dev.py derive` writes the .json files here with documents.py."""

FILE_KINDS = ("operators", "heuristics", "backend", "selection")
