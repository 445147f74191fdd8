"""Splits, scores and intervals: one copy, for models and for search."""
