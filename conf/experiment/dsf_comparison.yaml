# @package _global_
# The DSF paper's Tables 2 and 5: accuracy and running time.
# Its own features are backbone=decaf6 and data=imageclef.
defaults:
  - override /data: office_caltech10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: nn,jda,coral,capls,masf,spl,dsf_paper,dsf
