"""The socket to an assay worker: each message is JSON, after its length in 8 bytes."""

from __future__ import annotations

import json
import socket
import struct
from collections.abc import Sequence
from typing import Any

Message = dict[str, Any]

LENGTH = struct.Struct("=Q")
LARGE_BYTES = 1 << 20


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.settimeout(None)
        self.socket.set_inheritable(False)

    def send(self, message: Message, data: Sequence[Any] = ()) -> None:
        """The buffers of `data` follow it with no length."""
        text = json.dumps(message, ensure_ascii=False).encode(errors="replace")
        parts = [LENGTH.pack(len(text)), text, *data]
        # Each call wakes the other process, so small parts go together.
        for part in [b"".join(parts)] if sum(map(len, parts)) < LARGE_BYTES else parts:
            self.socket.sendall(part)

    def receive(self) -> Message:
        """Raises EOFError once the worker has gone."""
        message: Message = json.loads(self.receive_bytes())
        return message

    def receive_bytes(self) -> bytes:
        (length,) = LENGTH.unpack(self._read(LENGTH.size))
        return self._read(length)

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            more = self.socket.recv(size - len(data), socket.MSG_WAITALL)
            if not more:
                raise EOFError
            data += more
        return data
