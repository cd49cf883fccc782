"""What the adapters for torch and JAX share: an operator's schema and shapes, its gradients, and its batching rule.

The generator derives the last two from the YAML, and compiles them in as JSON; see its emit/transforms.py. Nothing here
imports a framework.
"""
