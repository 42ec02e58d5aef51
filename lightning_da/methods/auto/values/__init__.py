"""``auto`` for a regression."""
