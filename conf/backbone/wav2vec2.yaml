# The hidden states of wav2vec 2.0, or of another sound model of Hugging Face's transformers, averaged over time.
features: wav2vec2  # the features' name
preprocess: []  # the scaling that data.preprocess=auto stands for
name: facebook/wav2vec2-base-960h  # or another model, such as openai/whisper-tiny, or a folder
layer: null     # the layer to read; by default two thirds of the way up
segments: 1     # parts of equal length, each averaged on its own
device: ${oc.select:trainer.accelerator,auto}  # where features are extracted
