"""Numerical functions of arrays, independent of files, configs and terminals."""
