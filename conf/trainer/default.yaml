# Any other argument of Lightning's Trainer can be added, as in +trainer.gradient_clip_val=1.
accelerator: auto        # cpu or gpu; auto takes a CUDA GPU if there is one
devices: 1               # processes on this machine: a number, a list of GPUs, or auto
num_nodes: 1             # the number of machines; taken from torchrun or SLURM when they start the job
precision: 32-true       # 32-true, 64-true, bf16-mixed or 16-mixed
max_steps: null          # the training steps; by default the model's own number
log_every_n_steps: null  # the steps between two points of a curve; by default a curve has about 100
