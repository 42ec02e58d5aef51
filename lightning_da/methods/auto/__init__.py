"""``model=auto``: learners, adapters, and the one policy that chooses among them without target labels."""
