# 2048 pooled features of torchvision's first ImageNet ResNet-50.
features: resnet50
preprocess: []
