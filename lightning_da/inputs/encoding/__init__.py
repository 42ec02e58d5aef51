"""From columns of categories, dates, text and numbers to the numbers that a model takes."""
