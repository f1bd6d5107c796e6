"""Trained models: training, prediction, maps and serialization."""
