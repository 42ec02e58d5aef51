# Selective pseudo-labelling with structured prediction (Wang and Breckon 2020).
defaults:
  - capls
  - _self_

_target_: lightning_da.SPLModule
