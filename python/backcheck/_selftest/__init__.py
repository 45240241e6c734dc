"""Nonlinear operators in PyTorch, with planted faults and correct kernels, that measure `check`."""
