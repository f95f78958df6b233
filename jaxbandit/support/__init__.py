"""Plumbing that knows nothing of bandits: files, HTML and optional packages."""
