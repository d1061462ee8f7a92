"""Reads cassettes. docs/recording.md defines the format.

Lines are decoded only when they are played, so a call costs little more in a long cassette than in a short one.
"""

from __future__ import annotations

import io
import json
import os

from fake_claude import jsontext
from fake_claude.actions import FakeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from fake_claude.actions import Json

VERSION = 1
MAX_LINE_BYTES = 2**29
_FRAME = b'{"t":'  # how the recorder starts a frame; a tool that sorts keys only makes reading slower
_LINE = (str, dict, list)
_FRAMES: dict[str, type | tuple[type, ...]] = {
    "in": _LINE,
    "out": _LINE,
    "err": str,
    "eof": bool,
    "signal": int,
    "file": dict,
    "exit": int,
}


class Frame:
    """One thing that happened in a call, `time` milliseconds after its start."""

    __slots__ = ("kind", "line", "time", "value")

    def __init__(self, time: float, kind: str, value: Any, line: bytes = b"") -> None:
        self.time, self.kind, self.value, self.line = time, kind, value, line

    @property
    def event(self) -> Json:
        """The JSON object that was written, or an empty one if it was something else."""
        return self.value if isinstance(self.value, dict) else {}

    @property
    def data(self) -> bytes:
        """The very bytes that were written."""
        if isinstance(self.value, str):
            return jsontext.to_bytes(self.value)
        if self.line.startswith(_FRAME) and (verbatim := self.line.partition(b'"%s":' % self.kind.encode())[2]):
            return verbatim[:-1] + b"\n"
        return jsontext.encode(self.value) + b"\n"


class Recording:
    """One call in a cassette."""

    def __init__(self, cassette: Cassette, header: Json, offset: int) -> None:
        self.cassette, self.header, self.offset = cassette, header, offset
        self.number: int = header["call"]
        self.argv: list[str] = header["argv"]
        self.prompts: list[str] = header["prompts"]

    def frames(self, rewrite: Callable[[bytes], bytes] = bytes) -> Iterator[Frame]:
        """The call's frames, up to its exit. `rewrite` sees each line before it is decoded."""
        for offset, line in self.cassette.lines(self.offset):
            if not line.startswith(_FRAME) and _starts_a_call(line):
                break
            frame = _frame(rewrite(line))
            if frame is None:
                raise self.cassette.damaged(offset, "is not a valid frame")
            yield frame
            if frame.kind == "exit":
                return
        raise self.cassette.damaged(self.offset - 1, "starts a call that has no end")


class Cassette:
    def __init__(self, path: str, remedy: str = "Record it again.") -> None:
        self.path, self.remedy = path, remedy
        self._start, line = next(self.lines(0), (0, b""))
        self.header: Json = jsontext.parse(line)
        version = jsontext.dig(self.header, "claude_cassette")
        if not isinstance(version, int) or not _are_strings(
            *(self.header.get(key, []) for key in ("ignore", "inputs"))
        ):
            problem = 'should be a header such as {"claude_cassette":1}, unless this file is no cassette at all'
            raise self.damaged(self._start - 1, problem)
        if version > VERSION:
            raise FakeError(
                f"the cassette {path} has format {version}, and this claude-lib reads up to {VERSION}. "
                "Upgrade claude-lib."
            )

    def recordings(self, containing: bytes = b"") -> Iterator[Recording]:
        """The calls, in order; only those whose first line holds `containing` are decoded."""
        with self._open(self._start) as file:
            for line in iter(lambda: file.readline(MAX_LINE_BYTES), b""):
                if not line.startswith(_FRAME) and containing in line and _starts_a_call(line):
                    header = jsontext.parse(line)
                    if not _is_call(header):
                        raise self.damaged(file.tell() - 1, "is not a valid start of a call")
                    yield Recording(self, header, file.tell())

    def lines(self, offset: int) -> Iterator[tuple[int, bytes]]:
        """Each line that is not blank, stripped, with the offset of its end."""
        with self._open(offset) as file:
            while line := file.readline(MAX_LINE_BYTES):
                offset += len(line)
                if len(line) == MAX_LINE_BYTES:
                    raise self.damaged(offset, f"is longer than {MAX_LINE_BYTES >> 20} MiB")
                if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                    yield offset, line

    def damaged(self, offset: int, problem: str) -> FakeError:
        number = 1
        with self._open(0) as file:
            while block := file.read(min(2**20, max(offset - 1 - file.tell(), 0))):
                number += block.count(b"\n")
        return FakeError(f"the cassette {self.path} is damaged: line {number} {problem}. {self.remedy}")

    def _open(self, offset: int) -> io.BufferedReader[io.FileIO]:
        try:
            file = io.BufferedReader(io.FileIO(self.path), 2**16)  # pyfakefs replaces open(), but not FileIO
        except FileNotFoundError:
            raise FakeError(f"no cassette at {self.path}. {self.remedy}") from None
        except OSError as error:
            raise FakeError(f"cannot read the cassette {self.path}: {error.strerror}") from None
        file.seek(offset)
        return file


def _find_builtins() -> str:
    here = os.path.dirname(os.path.abspath(__file__))
    in_wheel = os.path.join(here, "cassettes")
    return in_wheel if os.path.isdir(in_wheel) else os.path.join(os.path.dirname(here), "cassettes")


BUILTINS = _find_builtins()


def builtin(name: str) -> Cassette:
    return Cassette(f"{BUILTINS}/{name}.jsonl", "Install claude-lib again.")


def _frame(line: bytes) -> Frame | None:
    try:
        fields = json.loads(line)
        time = fields.pop("t")
        [(kind, value)] = fields.items()
        if isinstance(value, str):
            jsontext.to_bytes(value)
    except (ValueError, RecursionError, AttributeError, KeyError, TypeError):
        return None
    valid = isinstance(time, (int, float)) and isinstance(value, _FRAMES.get(kind, ()))
    return Frame(time, kind, value, line) if valid else None


def _starts_a_call(line: bytes) -> bool:
    return line.startswith(b'{"call":') or (
        b'"call"' in line and jsontext.dig(jsontext.parse(line), "call") is not None
    )


def _is_call(header: Any) -> bool:
    if not isinstance(header, dict) or not isinstance(header.get("call"), int):
        return False
    inputs, controls = header.get("inputs", {}), header.get("controls", [])
    return (
        isinstance(inputs, dict)
        and _are_strings(header.get("argv"), header.get("prompts"), list(inputs.values()), [header.get("session", "")])
        and isinstance(controls, list)
        and all(isinstance(jsontext.dig(control, "turn"), int) for control in controls)
    )


def _are_strings(*lists: object) -> bool:
    return all(isinstance(items, list) and all(isinstance(item, str) for item in items) for items in lists)
