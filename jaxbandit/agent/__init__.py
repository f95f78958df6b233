"""One run, stepped by hand or replayed."""
