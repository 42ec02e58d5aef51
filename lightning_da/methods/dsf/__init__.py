"""Discriminative sparse filtering."""
