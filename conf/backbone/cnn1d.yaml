# A 1-D network for time series, trained from scratch.
features: cnn1d  # its name
preprocess: []  # no scaling of its own
