"""What any fitted method may carry beside its own weights."""
