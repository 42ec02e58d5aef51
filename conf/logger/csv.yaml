# Curves and tables as local files.
_target_: lightning_da.FileTracker
plots: true  # also draw the curves, scores and shifts as PNG files
