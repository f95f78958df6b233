"""Where batches run: threads, devices and executors."""
