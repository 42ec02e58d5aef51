# 384 CLS features of facebook/dinov2-small.
features: dinov2-small
preprocess: []
