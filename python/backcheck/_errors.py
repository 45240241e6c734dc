class Unsupported(Exception):
    """Raised by a function under test to decline a case. Declined cases are counted and shown."""
