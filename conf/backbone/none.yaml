# The rows are used as they are.
features: null
preprocess: []
