# The published 800-bin SURF histograms of Office-Caltech10, with their published preprocessing.
features: surf
preprocess: [row_sum, zscore]
