"""What outlives one call: the log of calls, positions in lists, claimed recordings and conversations."""

from __future__ import annotations

import os

from fake_claude import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from fake_claude.actions import Json


class State:
    """Held in memory: for one process, or for the in-process fake. Each method is atomic."""

    def __init__(self) -> None:
        self._values: Json = {}
        self._entries: list[Json] = []

    def count(self, name: str) -> int:
        """How often `name` was counted before."""
        from itertools import count

        return int(next(self._values.setdefault(name, count())))

    def get(self, name: str) -> Any:
        return self._values.get(name)

    def put(self, name: str, value: object) -> None:
        self._values[name] = value

    def log(self, entry: Json) -> None:
        self._entries.append(entry)

    def entries(self) -> list[Json]:
        return list(self._entries)

    def counted(self, name: str) -> bool:
        return name in self._values


class FolderState(State):
    """Held in a folder, and shared by parallel processes without locks: appends and renames are atomic."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def count(self, name: str) -> int:
        return self._append(name, b".") - 1

    def get(self, name: str) -> Any:
        return jsontext.parse(self._read(name))

    def put(self, name: str, value: object) -> None:
        draft = f"draft-{os.urandom(8).hex()}"
        self._append(draft, jsontext.encode(value))
        os.replace(self._path(draft), self._path(name))

    def log(self, entry: Json) -> None:
        self._append("calls.jsonl", jsontext.encode(entry) + b"\n")

    def entries(self) -> list[Json]:
        return [entry for line in self._read("calls.jsonl").splitlines() if (entry := jsontext.parse(line))]

    def counted(self, name: str) -> bool:
        return os.path.exists(self._path(name))

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _read(self, name: str) -> bytes:
        if not self.counted(name):
            return b""
        with open(self._path(name), "rb") as file:
            return file.read()

    def _append(self, name: str, data: bytes) -> int:
        if not os.path.isdir(self._folder):
            os.makedirs(self._folder, 0o700, exist_ok=True)
        descriptor = os.open(self._path(name), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, data)
            return os.lseek(descriptor, 0, os.SEEK_CUR)
        finally:
            os.close(descriptor)
