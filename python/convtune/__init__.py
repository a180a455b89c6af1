"""Finds the fastest correct way to run each convolution on a GPU."""
