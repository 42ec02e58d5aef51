# One device runs in this process. Several run under DDP, with one fresh worker process each.
backend: auto  # nccl on GPUs if torch has it, and else gloo
timeout_minutes: 30
