# The gap between the covariances (Sun and Saenko 2016).
_target_: lightning_da.metrics.CORAL
