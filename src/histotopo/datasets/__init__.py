"""Folders of images to one table."""
