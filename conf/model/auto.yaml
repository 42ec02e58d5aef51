# Chooses without target labels between no adaptation, aligning the columns, and self-training.
_target_: lightning_da.AutoModule
max_rows: 5000  # a larger source or target is sampled for fitting
adapt: true     # false keeps to the candidate that sees no target row
