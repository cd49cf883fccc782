"""YAML with locations: reader.py makes the nodes of nodes.py, and kinds.py reads typed values from them."""
