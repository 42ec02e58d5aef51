# The stored predictions of data=predictions, as they are until answers correct them.
_target_: lightning_da.AssessedModule
