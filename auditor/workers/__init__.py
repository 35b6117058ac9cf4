"""Where partitions and refits are worked on: this machine's threads, or a Dask cluster."""
