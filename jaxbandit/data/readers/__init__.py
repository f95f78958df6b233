"""Reads a table from a file or from memory, and its columns as names, numbers or dates."""
