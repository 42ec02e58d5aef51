"""``model=auto``: learners, adapters, and one chooser that goes through them without target labels."""
