# The published 800-bin SURF histograms of Office-Caltech10, with their published preprocessing.
features: surf  # the features' name, which is also their folder under a benchmark
preprocess: [row_sum, zscore]  # the default of data.preprocess with this backbone
