# Domain-adversarial network (Ganin et al. 2016).
_target_: lightning_da.DANNModule
_convert_: all
hidden: [256]
activation: sigmoid
adversarial_weight: 0.3  # scales the reversed gradient
discriminator_width: 256
discriminator_speed: 3.0  # its learning rate over the network's
ramp: sigmoid
ramp_steps: null
dropout: 0.5
lr: 0.001
weight_decay: 0.0001
schedule: cosine
