"""Where episodes are played: this process, a pool of processes, or a Dask cluster."""
