"""Vectors for images and for whole datasets."""
