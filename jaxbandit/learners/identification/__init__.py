"""Learners that look for the best arm."""
