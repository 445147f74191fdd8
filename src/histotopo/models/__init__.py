"""Classifiers, and the runs that train and judge them."""
