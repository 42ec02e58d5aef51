"""A model that was fitted elsewhere: calling it or reading its stored predictions, and correcting it by answers."""
