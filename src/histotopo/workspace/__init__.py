"""The list of datasets, and what is downloaded or uploaded."""
