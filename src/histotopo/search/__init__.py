"""Image search: THIR, with any recipe."""
