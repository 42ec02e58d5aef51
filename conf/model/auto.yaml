# The best classifier that the source allows, adapted as far as the unlabelled target gives evidence.
_target_: lightning_da.AutoModule
max_rows: 5000  # a larger source or target is sampled for all but the trees and their regression
adapt: true     # false keeps to the classifier that sees no target row
choose_by: accuracy  # or, for rare classes, balanced_accuracy or auc
unknown: false  # a row may be predicted as unknown
class_names: false  # with an image-text backbone, let the classes' names vote
