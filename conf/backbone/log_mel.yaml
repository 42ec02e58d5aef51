# Log-mel bands of each sound, averaged over a few segments. The default for sound; it needs no download.
features: log_mel  # the features' name
preprocess: []     # the scaling that data.preprocess=auto stands for
sample_rate: null  # in Hz, to which all sounds are resampled; by default the lowest among the job's files
bands: 32          # mel bands, from 0 to half the sample rate
segments: 6        # parts of equal loudness; 1 suits steady sounds, such as a machine's
