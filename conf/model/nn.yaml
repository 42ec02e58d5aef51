# No adaptation: 1-NN on the preprocessed features.
_target_: lightning_da.NearestNeighbourModule
max_bank_rows: null  # keep a sample of about this many source rows; by default all
unknown: false       # a row may be predicted as unknown
