from lightning_da.methods.shift import measure_shift as measure_shift
