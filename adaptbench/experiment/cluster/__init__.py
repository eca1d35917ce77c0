"""A run on the workers of a Dask cluster.

The submitter gives each Dask worker one long task, a node. A node supervises our own worker processes as
a run on one machine does, and runs the loop with the run's policy once for each of its GPUs. The submitter
deals groups to the nodes and records what they finish. They talk through Dask's queues, which lie on the
scheduler, so the submitter need not be able to reach the workers.
"""
