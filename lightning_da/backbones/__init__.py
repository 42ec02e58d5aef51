"""From images and texts to features: pretrained networks, decoding, and the feature cache."""
