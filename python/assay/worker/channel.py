"""The socket to an assay worker: each message is JSON, after its length in 8 bytes."""

from __future__ import annotations

import json
import socket
import struct
from typing import Any

Message = dict[str, Any]

LENGTH = struct.Struct("=Q")


class Channel:
    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(fileno=descriptor)
        self.socket.settimeout(None)
        self.socket.set_inheritable(False)

    def send(self, message: Message) -> None:
        text = json.dumps(message, ensure_ascii=False).encode(errors="replace")
        self.socket.sendall(LENGTH.pack(len(text)) + text)

    def receive(self) -> Message:
        """Raises EOFError once the worker has gone."""
        (length,) = LENGTH.unpack(self._read(LENGTH.size))
        message: Message = json.loads(self._read(length))
        return message

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            more = self.socket.recv(size - len(data))
            if not more:
                raise EOFError
            data += more
        return data
