"""A sweep: find which runs a results folder lacks, have them done, and store each as it comes.

This file imports nothing, so that helper processes and Dask workers can use `executors` without loading PyTorch.
"""
