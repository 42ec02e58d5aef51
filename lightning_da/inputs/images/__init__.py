"""Folders, lists and archives of images."""
