"""Texture descriptors: the interface, and one module per family."""
