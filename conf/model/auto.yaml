# The best classifier that the source allows, adapted as far as the unlabelled target gives evidence.
_target_: lightning_da.AutoModule
max_rows: 5000       # the rows sampled from each domain for the choices; trees learn from the whole source
adapt: true          # false keeps to the classifier that sees no target row
choose_by: accuracy  # the score that choices go by: accuracy, balanced_accuracy or auc
unknown: false       # a row may be predicted as unknown
class_names: false   # with an image-text backbone, let the classes' names vote
