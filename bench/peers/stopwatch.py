"""The same method of timing as backcheck's own."""

import time
from collections.abc import Callable

import torch

FLUSH_BYTES = 256 << 20
HOLD_CYCLES = 2_000_000  # long enough for Python to enqueue a call
LEAST_SAMPLES = 3
BUDGET_US = 100_000


class Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self._on_gpu = device.type == "cuda"
        self._flush = torch.empty(FLUSH_BYTES * self._on_gpu, dtype=torch.uint8, device=device)

    def samples(self, run: Callable[[], object], repeats: int, by_wall_clock: bool) -> list[float]:
        """Microseconds. A slow call gets fewer than `repeats` samples."""
        measure = self._wall_time if by_wall_clock or not self._on_gpu else self._device_time
        samples: list[float] = []
        while len(samples) < repeats and (len(samples) < LEAST_SAMPLES or sum(samples) < BUDGET_US):
            samples.append(measure(run))
        return samples

    def _synchronize(self) -> None:
        if self._on_gpu:
            torch.cuda.synchronize()

    def _wall_time(self, run: Callable[[], object]) -> float:
        self._synchronize()
        start = time.perf_counter()
        run()
        self._synchronize()
        return 1e6 * (time.perf_counter() - start)

    def _device_time(self, run: Callable[[], object]) -> float:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self._flush.zero_()
        torch.cuda._sleep(HOLD_CYCLES)
        start.record()
        run()
        stop.record()
        stop.synchronize()
        return 1e3 * float(start.elapsed_time(stop))
