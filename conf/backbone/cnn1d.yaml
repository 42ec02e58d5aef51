# A small 1-D network for time series, trained from scratch under any preset of the network, such as model=dwmd.
features: cnn1d  # its name
preprocess: []   # none; each channel is standardised as in the source
finetune: true   # it is always trained, which makes the default batch 32 windows a side
