# The settings that all sentence encoders share.
preprocess: []    # the default of data.preprocess with this backbone
max_tokens: null  # how much of a text is read; by default the model's own limit
prefix: null      # put before every text; by default "query: " for the E5 models, and else nothing
batch_size: 32    # the texts in one forward pass
device: ${oc.select:trainer.accelerator,auto}  # where features are extracted
finetune: false   # a sentence encoder stays frozen
