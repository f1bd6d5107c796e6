"""Splitters, transforms, classifiers, cross-validation and metrics."""
