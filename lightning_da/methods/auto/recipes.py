"""The learners and adapters for each kind of problem, in the order in which the chooser takes them."""

from lightning_da.methods.auto.adapters import alignment, answers, columns, names, self_training, shares, weights
from lightning_da.methods.auto.adapters.margins import self_train_on_words
from lightning_da.methods.auto.adapters.shift_test import check_sizes, look_for_shift
from lightning_da.methods.auto.chooser import Adapter, Always
from lightning_da.methods.auto.learners import classes, text
from lightning_da.methods.auto.values import adapters as value_adapters
from lightning_da.methods.auto.values import fitting as values

CLASSES: list[Adapter | Always] = [
    check_sizes,
    columns.drop_dead_columns,
    columns.convert_units,
    Always(classes.cross_validate),
    look_for_shift,
    shares.correct_class_shares,
    alignment.match_moments,
    shares.correct_after_alignment,
    columns.drop_moved_categories,
    weights.weight_the_source,
    Always(classes.fit),
    self_training.self_train,
    Always(names.ask_class_names),
    Always(alignment.warn_of_the_other_reading),
    Always(answers.use_answers),
    Always(self_training.keep),
]
VALUES: list[Adapter | Always] = [
    check_sizes,
    columns.drop_dead_columns,
    columns.convert_units,
    Always(values.cross_validate),
    look_for_shift,
    value_adapters.centre,
    value_adapters.make_pls_invariant,
    value_adapters.weight_the_source,
    Always(values.fit),
    Always(values.fit_interval),
    Always(alignment.warn_of_the_other_reading),
    Always(answers.use_answers),
]
TEXT: list[Adapter | Always] = [Always(text.fit), self_train_on_words, Always(text.note_answers)]
NAMES: list[Adapter | Always] = [Always(names.fit), names.refine_on_the_target, Always(answers.use_answers)]
SOURCE_FREE: list[Adapter | Always] = [
    alignment.centre_without_source,
    self_training.self_train_without_source,
    Always(answers.use_answers),
    Always(self_training.keep),
]
