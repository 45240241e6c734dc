"""Times PyTorch and PyG for `backcheck bench`, which starts this script and sends it problems.

Requests and replies are JSON on descriptor 3, each after its length in eight bytes.
"""

import json
import socket
import sys
from collections.abc import Iterator
from io import BufferedIOBase
from typing import Any

from rows import drawn_rows, scaled_down

CHANNEL_DESCRIPTOR = 3


def requests(channel: BufferedIOBase) -> Iterator[dict[str, Any]]:
    while len(header := channel.read(8)) == 8:
        yield json.loads(channel.read(int.from_bytes(header, "little")))


def reply(channel: BufferedIOBase, answer: object) -> None:
    message = json.dumps(answer).encode()
    channel.write(len(message).to_bytes(8, "little") + message)
    channel.flush()


def main(device: str) -> None:
    channel = socket.socket(fileno=CHANNEL_DESCRIPTOR).makefile("rwb")
    incoming = requests(channel)
    if (first := next(incoming))["do"] == "draw":
        rows = drawn_rows(first["seed"])
        reply(channel, list(map(scaled_down, rows)) if device == "cpu" else rows)
        return
    try:
        from race import Race

        race = Race(device)
    except (ImportError, RuntimeError) as error:
        reply(channel, {"absent": f"{sys.executable}: {error}"})
        return
    reply(channel, {"libraries": race.libraries()})
    for request in incoming:
        reply(channel, race.start(request) if request["do"] == "start" else race.finish(request))


if __name__ == "__main__":
    main(sys.argv[1])
