"""A GPU whose memory others hold. A case that it costs would have been judged on a free card."""

import sys
import time

_PATIENCE_SECONDS = 60.0  # for a whole run
_POLL_SECONDS = 0.25


def is_crowded(device: str) -> bool:
    """Less than half of the card is free, once PyTorch's cache is given back."""
    if not device.startswith("cuda") or "torch" not in sys.modules:
        return False
    cuda = sys.modules["torch"].cuda
    cuda.empty_cache()
    free, total = cuda.mem_get_info(device)
    return bool(free < total / 2)


class Patience:
    """Checks that run side by side each need much memory, but only for a few seconds."""

    def __init__(self) -> None:
        self._seconds_left = _PATIENCE_SECONDS

    def wait_for_room(self, device: str) -> None:
        while self._seconds_left > 0 and is_crowded(device):
            time.sleep(_POLL_SECONDS)
            self._seconds_left -= _POLL_SECONDS
