# Maximum mean discrepancy under Gaussian kernels (Gretton et al. 2012).
_target_: lightning_da.metrics.MMD
scales: [0.25, 0.5, 1.0, 2.0, 4.0]  # one Gaussian kernel is used for each of these multiples of the bandwidth
bandwidth: null  # the kernels' width; by default the mean squared distance between rows
