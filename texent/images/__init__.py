"""The image type, file readers, preprocessing and window placement."""
