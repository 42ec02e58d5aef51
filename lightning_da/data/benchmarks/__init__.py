"""The published benchmarks and the built-in demos."""
