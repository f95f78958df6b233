"""Learners for arms whose rewards come from fixed distributions."""
