# One device runs in this process. Several run under DDP, with one fresh worker process each.
backend: auto  # nccl on GPUs, gloo on CPUs
timeout_minutes: 30
