"""Runs kept on disk. It needs no JAX, and holds no code."""
