"""Whole slides: reading any part of one, finding its tissue, and annotations on it."""
