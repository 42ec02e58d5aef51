"""From windows of shape (channels, steps) to features that need no training."""
