"""Jobs: configs, worker launch, the loop over tasks, and results. The only layer that knows Hydra."""
