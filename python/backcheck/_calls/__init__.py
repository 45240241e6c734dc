"""A case in NumPy's arrays, and the call of a kernel or a reference on it."""
