"""Pixels to bars to vectors. Arrays in, arrays out."""
