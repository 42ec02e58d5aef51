"""The terms that a network adds to its loss on the source."""
