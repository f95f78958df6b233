"""Learners that use contexts or features."""
