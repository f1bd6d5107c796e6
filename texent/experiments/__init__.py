"""Configs, and running them to results."""
