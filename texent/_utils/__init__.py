"""Errors, limits, files, text and parallelism, shared by every layer."""
