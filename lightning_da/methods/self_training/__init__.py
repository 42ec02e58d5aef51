"""Self-training on the clusters of the target, for ``auto`` and for any model that adapts without its source."""
