# No adaptation: 1-NN on the preprocessed features.
_target_: lightning_da.NearestNeighbourModule
max_bank_rows: null  # by default all source rows are kept
unknown: false  # a row may be predicted as unknown
