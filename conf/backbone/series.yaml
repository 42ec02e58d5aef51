# Features of time series that need no training: random convolution kernels, summaries and spectrograms.
features: series  # its name
preprocess: []    # the default of data.preprocess with this backbone, whose features are standardised already
kernels: 2016     # about how many features each of its two views of kernels has
device: ${oc.select:trainer.accelerator,auto}  # where features are computed
