"""The learners and adapters for each kind of problem, in the order in which the chooser takes them."""

from typing import TypeAlias

from lightning_da.methods.auto.adapters import alignment, answers, carrying_over, columns, names, self_training, views
from lightning_da.methods.auto.adapters.dropout import drop_out_moved_categories
from lightning_da.methods.auto.adapters.margins import self_train_on_words
from lightning_da.methods.auto.adapters.shares import correct_class_shares
from lightning_da.methods.auto.adapters.shift_test import check_sizes, look_for_shift
from lightning_da.methods.auto.adapters.trials import choose_by_trials
from lightning_da.methods.auto.chooser import Adapter, Always
from lightning_da.methods.auto.fitting import classes, text
from lightning_da.methods.auto.values import fitting as values
from lightning_da.methods.auto.values.adapters import make_pls_invariant
from lightning_da.methods.auto.values.weights import judge_on_similar_rows

Recipe: TypeAlias = list[Adapter | Always]

CLASSES: Recipe = [
    check_sizes,
    columns.drop_dead_columns,
    columns.convert_units,
    Always(classes.cross_validate),
    look_for_shift,
    correct_class_shares,
    drop_out_moved_categories,
    Always(classes.fit),
    choose_by_trials,
    alignment.match_moments,
    self_training.self_train,
    Always(names.ask_class_names),
]
SERIES: Recipe = [
    check_sizes,
    Always(classes.cross_validate),
    Always(views.note_views),
    look_for_shift,
    correct_class_shares,
    Always(classes.fit),
    views.align_views,
    views.co_train,
]
"""For the classes of windows, from the features of ``backbone=series``."""
VALUES: Recipe = [
    check_sizes,
    columns.drop_dead_columns,
    columns.convert_units,
    Always(views.weigh_views),
    Always(values.cross_validate),
    look_for_shift,
    alignment.centre,
    make_pls_invariant,
    judge_on_similar_rows,
    Always(values.fit),
    Always(values.fit_interval),
]
ANSWERS: Recipe = [Always(alignment.warn_of_the_other_reading), Always(answers.use_answers), Always(self_training.keep)]
"""Follows ``CLASSES``, ``SERIES`` and ``VALUES``, which read no answer. So a new round of answers repeats only this."""
TEXT: Recipe = [Always(text.fit), self_train_on_words, Always(text.note_answers)]
NAMES: Recipe = [Always(names.fit), names.refine_on_the_target, Always(answers.use_answers)]
NEXT_CLASSES: Recipe = [
    columns.note_repairs,
    carrying_over.check_there_is_more_to_learn,
    carrying_over.give_the_old_model_a_vote,
    carrying_over.take_up_the_learner,
    alignment.match_moments,
    self_training.self_train,
    *ANSWERS,
]
"""For a fitted model without its source. The pipeline has already repaired single columns."""
NEXT_SERIES: Recipe = [
    carrying_over.check_there_is_more_to_learn,
    carrying_over.give_the_old_model_a_vote,
    carrying_over.take_up_the_learner,
    views.align_views,
    views.co_train,
    *ANSWERS,
]
NEXT_VALUES: Recipe = [
    columns.note_repairs,
    carrying_over.check_there_is_more_to_learn,
    carrying_over.take_up_the_learner,
    alignment.centre,
    *ANSWERS,
]
