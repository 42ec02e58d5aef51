_target_: lightning_da.Digits
_convert_: all
wear: 1.0  # the strength of the simulated sensor change
