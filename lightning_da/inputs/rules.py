"""Each release reads tables by numbered rules, so that older programs, runs and models can keep theirs."""

NUMBERS_ONLY = 1
"""Every feature is a number and every label a class. Nothing is filled, merged or left out unless an option says so."""
TYPED = 2
"""Adds categories, dates, text, gaps, ids and regression. All spellings of a value are merged."""
LATEST = 3
"""Adds durations, more amounts and inferred groups. Only spellings that are plainly one value are merged."""
RULES = (NUMBERS_ONLY, TYPED, LATEST)
