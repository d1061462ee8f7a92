"""Acts as the recorded client did, towards a running CLI."""

import os
import queue
import signal
import subprocess
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import IO, Any

from claude_replay.shapes import Run
from fake_claude import jsontext
from fake_claude.cassette import Frame
from fake_claude.flags import CommandLine
from fake_claude.jsontext import dig
from fake_claude.replay import in_turn_order

_PATIENCE_SECONDS = 30
_QUIET_SECONDS = 1


def events_of(lines: Iterable[bytes]) -> list[Any]:
    events: list[Any] = []
    for line in lines:
        value = jsontext.parse(line)
        several = isinstance(value, list) and all(dig(event, "type") for event in value)
        events += value if several else [value if dig(value, "type") else jsontext.to_text(line)]
    return events


def recorded_run(frames: list[Frame]) -> Run:
    stderr = "".join(frame.value for frame in frames if frame.kind == "err")
    return Run(frames[-1].value, events_of(frame.data for frame in frames if frame.kind == "out"), stderr)


def reenact(frames: list[Frame], argv: list[str], env: Mapping[str, str], cwd: str) -> Run:
    """Send each recorded input once the CLI has got as far as it had then, and answer callbacks as recorded."""
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True) as cli:
        try:
            return _Client(cli, frames).play(CommandLine(argv[1:]).streams_input)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(cli.pid, signal.SIGKILL)
            with suppress(OSError):
                cli.stdin.close()  # type: ignore[union-attr]


def _topic(request: Any) -> str:
    parts = ("subtype",), ("server_name",), ("message", "method"), ("message", "params", "name"), ("callback_id",)
    return str([dig(request, "request", *part) for part in parts])


def _is_milestone(event: Any) -> bool:
    return dig(event, "type") in ("result", "control_response")


class _Client:
    def __init__(self, cli: "subprocess.Popen[bytes]", frames: list[Frame]) -> None:
        self._cli, self._frames = cli, frames
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._stdout: list[bytes] = []
        self._stderr: list[bytes] = []
        self._milestones = 0
        self._ended = False
        topics = {frame.event.get("request_id"): _topic(frame.event) for frame in frames if frame.kind == "out"}
        self._replies = defaultdict(list)
        for frame in frames:
            if frame.kind == "in" and frame.event.get("type") == "control_response":
                self._replies[topics.get(dig(frame.event, "response", "request_id"))].append(frame.event["response"])
        self._readers = [_read(cli.stdout, self._lines.put), _read(cli.stderr, self._stderr.append)]

    def play(self, streams_input: bool) -> Run:
        milestones = lines = 0
        for _, frame in in_turn_order(iter(self._frames), streams_input):
            if frame.kind == "out":
                milestones, lines = milestones + _is_milestone(frame.value), lines + 1
            elif frame.kind in ("in", "eof", "signal") and frame.event.get("type") != "control_response":
                while self._milestones < milestones and self._listen(_PATIENCE_SECONDS):
                    pass
                if frame.kind == "signal" or dig(frame.value, "request", "subtype") == "interrupt":
                    self._catch_up(lines, frame.time / 1000)
                self._act(frame)
        while self._listen(_PATIENCE_SECONDS):
            pass
        if not self._ended:
            self._cli.kill()
        code = self._cli.wait()
        self._readers[1].join(_QUIET_SECONDS)
        return Run(code, events_of(self._stdout), jsontext.to_text(b"".join(self._stderr)))

    def _catch_up(self, lines: int, seconds: float) -> None:
        while (len(self._stdout) < lines or not lines) and self._listen(min(seconds, 5) + _QUIET_SECONDS):
            pass

    def _act(self, frame: Frame) -> None:
        assert self._cli.stdin
        with suppress(OSError, ValueError):  # a CLI that has ended early is a finding, not an error
            if frame.kind == "in":
                self._write(frame.data)
            elif frame.kind == "eof":
                self._cli.stdin.close()
            else:
                self._cli.send_signal(frame.value)

    def _write(self, data: bytes) -> None:
        assert self._cli.stdin
        with suppress(OSError, ValueError):
            self._cli.stdin.write(data)
            self._cli.stdin.flush()

    def _listen(self, seconds: float) -> bool:
        """Take one line. False if none comes."""
        try:
            line = b"" if self._ended else self._lines.get(timeout=seconds)
        except queue.Empty:
            return False
        self._ended = not line
        if line:
            self._stdout.append(line)
            event = jsontext.parse(line)
            self._milestones += _is_milestone(event)
            if dig(event, "type") == "control_request":
                self._answer(event)
        return bool(line)

    def _answer(self, request: dict[str, Any]) -> None:
        recorded = self._replies[_topic(request)]
        reply = recorded.pop(0) if recorded else {"subtype": "error", "error": "This request was not recorded."}
        if isinstance(rpc := dig(reply, "response", "mcp_response"), dict):
            rpc["id"] = dig(request, "request", "message", "id") or 0
        message = {"type": "control_response", "response": {**reply, "request_id": request.get("request_id")}}
        self._write(jsontext.encode(message) + b"\n")


def _read(stream: IO[bytes] | None, keep: Any) -> threading.Thread:
    def work() -> None:
        with suppress(ValueError):
            for line in stream or ():
                keep(line)
        keep(b"")

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
