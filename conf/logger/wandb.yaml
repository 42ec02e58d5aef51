_target_: lightning_da.WandbTracker
project: ${oc.env:WANDB_PROJECT,lightning_da}
entity: null
group: null  # by default the sweep's folder, or the data's name
name: null   # by default the model, the metric, other overrides and the seed
tags: []
mode: null   # online, offline or disabled; by default WANDB_MODE, or online if you are logged in
log_checkpoint: false
plots: true
