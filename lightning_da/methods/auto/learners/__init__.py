"""Classifiers that see only the source."""
