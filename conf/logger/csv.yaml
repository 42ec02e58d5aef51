_target_: lightning_da.FileTracker
plots: true
