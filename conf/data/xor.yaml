# Four points that no line separates.
_target_: lightning_da.XOR
_convert_: all
