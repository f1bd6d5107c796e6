"""Indexes of image files with their labels, groups, masks and splits."""
