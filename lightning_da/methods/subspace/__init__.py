"""The comparison methods that are solved in closed form."""
