# One device runs in this process. Several run under DDP, with one fresh worker process each.
backend: auto        # nccl or gloo; auto takes nccl on GPUs if torch has it
timeout_minutes: 30  # how long a process waits for the others
