# 4096 features of torchvision's ImageNet AlexNet.
features: alexnet
preprocess: []
