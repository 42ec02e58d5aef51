"""Sound files to rows of features: log-mel bands, or a pretrained network's hidden states."""
