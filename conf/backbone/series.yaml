# Features of time series that need no training.
features: series  # its name
preprocess: []  # no scaling of its own
