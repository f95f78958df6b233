"""Learners that assume nothing about how the rewards are made."""
