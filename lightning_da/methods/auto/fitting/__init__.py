"""The steps that fit a learner to the source, which every recipe takes whether it adapts or not."""
