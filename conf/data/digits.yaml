_target_: lightning_da.Digits
_convert_: all
wear: 1.0  # the strength of the simulated sensor change
answers: null  # to_label.csv, filled in
classes: []    # new classes that the answers may name
