"""Learners that keep a posterior over the arms' means."""
