"""What every layer uses: errors, the one all-reduce, the schema, the outcome, and whole-or-absent files."""
