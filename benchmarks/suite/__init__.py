"""The parts of ``open_suite.py``."""
