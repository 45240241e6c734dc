"""The oracle of a Python operator: what its reference expects, and whether a result may be."""
