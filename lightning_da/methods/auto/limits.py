"""The constants by which the policy decides. docs/auto.md names the data that shaped them."""

from lightning_da.methods.self_training.clusters import are_clusters as are_clusters

FEWEST_ROWS = 10
FEWEST_TEXTS = 50
NARROW = 64
"""Rows with fewer features, or with categories, are a table. Others are wide features, such as an embedding."""
SURE = 2.0
"""Standard errors, for a gain on held-out rows or a change of class shares."""
SLACK = 0.02
"""A difference in agreement or confidence that chance makes on some hundreds of rows."""

# Single columns
MOVED, STAYED = 0.5, 0.3
"""Distances between a column's two distributions."""
LOST = 0.8
"""A column is dead if this share of the target is empty, stuck, or in categories that the source lacks."""
FEW_COLUMNS = 0.25
OTHER_UNIT, OTHER_ZERO = 1.5, 6.0
"""The ratio of two deviations, and the gap between two means in deviations, that a population seldom makes."""
FREE = 0.002
"""A rise in the held-out Brier score that counts as no cost."""

# Alignment
CLOSER, MUCH_CLOSER = 0.9, 0.5
SEPARATION_LEFT = 0.25
ORDINARY = 1.0
"""A mean that moves along a direction of more variance than this has moved as populations do."""
MATTERS = 0.05
"""The share of predictions that must hang on ``data.shift`` for a warning."""

# Importance weights
FEWEST_EFFECTIVE = 100

# Self-training
CLUSTERS_IN_A_TABLE, CLUSTERS_IN_FEATURES = 0.4, 0.15
"""k-means finds less of the classes among many columns, however well they cluster."""
CLEAR_CLUSTERS = 0.75
FEW_VALUES, MOSTLY_CODES = 10, 0.75
SHARES_CHANGED = 0.3
MOST_REHEARSAL_LOSS, CHEAP_REHEARSAL = 0.1, 0.05
NEGLIGIBLE = 0.005
"""A loss in the rehearsal that any shift outweighs, where the clusters are clear."""
UNDERSTATEMENT = 2
"""Under a shift, a classifier loses more accuracy than confidence."""
CLASSIFIER_VOTE, HEDGED_VOTE = 0.2, 0.5
BADLY_HURT, DSF_ROWS_PER_FEATURE, DSF_VOTE = 0.1, 3, 0.2
"""DSF learns a weight for each feature and component, and helps only where the rows outnumber the features."""
LEAST_PULL, NO_PULL_AT = 0.25, 0.25

# Class names
RIGHT_NAME = 0.5
"""The F1 score on the source at which a name is trusted."""
NAMES_VOTE, NAMES_LAG = 0.5, 0.1
"""Names get their full vote while they are within this much of the classifier's accuracy, and none at twice that."""

# Values
INSTRUMENT = 10.0
"""The mean's shift, as a squared Mahalanobis length over a held-out source row's, that no population makes."""
