# No pretrained network: the images themselves, 64 pixels a side unless you say otherwise, for an encoder of your own.
defaults:
  - _images
  - _self_

features: pixels  # its name
finetune: true    # the model is given images, and not their features
