import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")

# A signal may land on another thread, and then no wait of ours is cut short by it.
_POLL_SECONDS = 0.1


class Handover:
    """Brings calls from the harness's threads to the thread that made it.

    The autograd mode, the current stream and Ctrl-C all belong to that thread.
    """

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._abandoned = False

    def call(self, job: Callable[[], T], if_abandoned: T) -> T:
        if threading.get_ident() == self._thread:
            return job()
        answer: Future[T] = Future()
        self._jobs.put(lambda: answer.set_result(job()))
        while not self._abandoned:
            if wait([answer], _POLL_SECONDS).done:
                return answer.result()
        return if_abandoned

    def serve(self, work: Callable[[], T], stop: Callable[[], None]) -> T:
        """Takes calls while `work` runs on another thread. `stop` must make that end soon."""
        with ThreadPoolExecutor(1, "backcheck") as background:
            try:
                result = background.submit(work)
                result.add_done_callback(lambda _: self._jobs.put(lambda: None))
                while not result.done():
                    with suppress(Empty):
                        self._jobs.get(timeout=_POLL_SECONDS)()
            except BaseException:
                stop()
                self._abandoned = True
                raise
        return result.result()
