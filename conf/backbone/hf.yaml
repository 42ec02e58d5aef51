# The pooled features of any vision model or text encoder of Hugging Face's transformers.
defaults:
  - _images
  - _self_

features: null  # the features have no preset name
library: hf     # the library that loads the network
name: null      # the model's name, such as facebook/dinov2-base, or its folder
