"""LightningModules that learn a classifier for the target from paired batches."""
