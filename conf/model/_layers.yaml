# @package _global_
# The settings that every preset of the network has.
model:
  _convert_: all
  hidden: [256]            # a width for each hidden layer; the word input means the input's width
  activation: sigmoid      # sigmoid or relu
  ramp: sigmoid            # how the terms' weights rise from 0: sigmoid, linear or none
  ramp_steps: null         # the steps over which they rise; by default the whole of training
  dropout: 0.5             # the share of hidden units that are dropped in training
  lr: 0.001                # Adam's learning rate
  weight_decay: 0.0001     # the weight decay of the new layers; a backbone gets none
  schedule: cosine         # the learning rate's schedule: cosine or constant
  information_weight: 0.0  # adds information maximisation on the target
  confusion_weight: 0.0    # adds minimum class confusion on the target
  conditional_weight: 0.0  # adds matching class by class, from pseudo-labels
  unknown: false           # a row may be predicted as unknown
  label_shift: false       # match in the target's estimated class shares
  terms: null              # more terms by name; +term=NAME adds one
  # Beneath the hidden layers:
  encoder: ${oc.select:encoder,null}  # a module of your own, by its _target_; +encoder=NAME takes it from your folder
  encoder_lr: null         # its learning rate, by default lr; or that of backbone=cnn1d, by default 0.003
  batch_norm: auto         # the encoder's statistics: by_domain, shared or frozen; auto freezes a pretrained backbone's
  series_augmentation: null  # how strongly series are warped in time and gain; by default 1 for classes and 0 for values
  # With backbone.finetune=true:
  backbone_lr: 1.0e-5      # the learning rate of a tuned backbone
  backbone_warmup: 0.0     # the share of training over which that rate rises from 0
  tuned_blocks: null       # tune only this many of the last blocks; by default the whole backbone
  mixed_precision: false   # train the backbone in bfloat16 where the device has it
  min_crop: 0.5            # the least of an image's area that a random crop keeps; 1 is no cropping
  flip: true               # mirror half of the training images
