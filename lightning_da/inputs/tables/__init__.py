"""Typed tables, and what their columns are for."""
