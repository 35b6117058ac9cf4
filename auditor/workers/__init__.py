"""Runs the work on partitions and refits: on this machine's threads, or on a Dask cluster."""
