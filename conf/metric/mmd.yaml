_target_: lightning_da.metrics.MMD
scales: [0.25, 0.5, 1.0, 2.0, 4.0]
bandwidth: null  # by default the mean squared distance between rows
