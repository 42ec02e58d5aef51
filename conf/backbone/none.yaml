# The rows are used as they are.
features: null  # no features are extracted
preprocess: []  # the default of data.preprocess with this backbone
