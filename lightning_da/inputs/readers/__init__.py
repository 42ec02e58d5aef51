"""One reader for each format. Each returns a typed table, with the labels and ids that the file holds."""
