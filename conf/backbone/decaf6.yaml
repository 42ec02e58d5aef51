# The published 4096 DeCAF6 features of Office-Caltech10.
features: decaf6  # the features' name, which is also their folder under a benchmark
preprocess: []    # the default of data.preprocess with this backbone
