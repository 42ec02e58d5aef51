# The built-in demo: scikit-learn's digits, half of them seen through a simulated worn sensor.
_target_: lightning_da.Digits
_convert_: all
wear: 1.0      # the strength of the simulated sensor change
answers: null  # a to_label.csv that you have filled in
classes: []    # new classes that the answers may name
