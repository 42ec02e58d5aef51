# @package _global_
# The settings that all presets of the hidden-layer network share.
model:
  _target_: lightning_da.HiddenMatchingModule
  _convert_: all
  hidden: [256]         # a width for each layer; input is the input's width
  activation: sigmoid   # or relu
  metric: ${metric}
  metric_weight: null   # by default the metric's own
  matched_layers: null  # by default all hidden layers; output is the class probabilities
  ramp: sigmoid         # or linear, none
  ramp_steps: null      # by default the whole of training
  dropout: 0.5
  lr: 0.001
  weight_decay: 0.0001
  schedule: cosine      # or constant
  information_weight: 0.0  # information maximisation on the target
  confusion_weight: 0.0    # minimum class confusion on the target
  conditional_weight: 0.0  # matching class by class, from pseudo-labels
  label_shift: false       # match in the target's estimated class shares
