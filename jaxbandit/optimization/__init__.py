"""`optimize`, which trains the settings of a learner by gradient."""
