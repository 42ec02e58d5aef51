# The settings that all networks share.
preprocess: []    # the default of data.preprocess with this backbone
image_size: null  # the side of the square input; by default the network's own, which is 224 for the presets
crop: false       # true takes each image's central square; false squeezes the whole image
batch_size: 32    # the images in one forward pass, when extracting features
device: ${oc.select:trainer.accelerator,auto}  # where features are extracted
finetune: false   # true trains the backbone too, under any preset of the network
