"""The pipeline from an index of image files, through the cache, to a table of features."""
