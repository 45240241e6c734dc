"""Answers the harness about a Python operator: it runs the kernel, and asks the oracle."""
