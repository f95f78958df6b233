"""Learners for arms whose means change over time."""
