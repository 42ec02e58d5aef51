# Any other argument of Lightning's Trainer can be added, as in +trainer.gradient_clip_val=1.
accelerator: auto        # a CUDA GPU if there is one, else the CPU
devices: 1               # processes on this machine: a number, a list of GPUs, or auto
num_nodes: 1             # taken from torchrun or SLURM when they start the job
precision: 32-true       # or 64-true, bf16-mixed, 16-mixed
max_steps: null          # by default the model's own number
log_every_n_steps: null  # by default about 100 points a curve
