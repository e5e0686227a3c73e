"""Runs rollouts on the machines of a dask cluster, with the same workers and confinement as on this one."""
