"""From image files to features: pretrained networks, decoding, and the feature cache."""
