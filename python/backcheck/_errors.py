class Unsupported(Exception):
    """Raised by a function under test to decline a case. Declined cases are counted and shown."""


class WrongResult(Exception):
    """What a function returned cannot be judged. The message says what to change."""


def encodable(text: str) -> str:
    """A message may quote a file's name that is not UTF-8, which C++ would refuse."""
    return text.encode(errors="replace").decode()
