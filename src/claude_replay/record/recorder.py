"""The backend that has the real CLI answer, and keeps all that passes."""

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from claude_replay import intercept
from claude_replay.backend import Start
from claude_replay.calls import Call
from claude_replay.real_backend import Listener, RealBackend, bundled_cli
from claude_replay.record.follower import Follower
from claude_replay.record.project import Project
from claude_replay.record.raw_call import RawCall
from claude_replay.record.rules import Rules
from claude_replay.record.working_folder import Findings, WorkingFolder
from claude_replay.server import new_lock
from fake_claude import jsontext
from fake_claude.actions import SIGKILL
from fake_claude.cassette.history import Memory
from fake_claude.cassette.inputs import read_inputs
from fake_claude.errors import FakeError
from fake_claude.state import State

if TYPE_CHECKING:
    from claude_replay.stub.sandbox import Sandbox

_STRAGGLER_SECONDS = 5
_VERSION_SECONDS = 10


@dataclass
class _Listener:
    started: Callable[[int], None]
    add: Callable[[str, Any], None]
    killed: Callable[[], None]


class Recorder(RealBackend):
    """Any of `errors` makes it all unfit to save."""

    def __init__(self, cli: str | None, rules: Rules, sandbox: "Sandbox | None" = None) -> None:
        super().__init__(cli, sandbox)
        self.rules = rules
        self.raw_calls: list[RawCall] = []
        self.memory = Memory(State())
        self.warnings: list[str] = []
        self._findings = Findings(self.warnings, self.errors)
        self._running: set[Follower] = set()
        self._lock = new_lock()
        self._earlier_problems = len(sandbox.api.problems) if sandbox else 0

    @contextmanager
    def listen(self, start: Start, call: Call, marker: str) -> Iterator[Listener]:
        raw = RawCall(start.argv, start.cwd, start.env)
        self._prepare(raw, start, marker, self.environment(start.env, marker))
        try:
            yield _Listener(partial(self._begin, raw), partial(self._note, raw), partial(self._note_kill, raw))
        finally:
            self._release(raw)

    def fallback_cli(self) -> str:
        if self.sandbox and (cli := bundled_cli()):
            return cli
        raise FakeError("found no real CLI to record. Put `claude` on PATH, or set CLAUDE_RECORD_CLI.")

    def close(self, patience: float = _STRAGGLER_SECONDS) -> None:
        super().close(patience)

    def cli_version(self) -> str:
        stated = (raw.cli_version() for raw in self.raw_calls)
        return next(filter(None, stated), None) or self._ask_version()

    def _begin(self, raw: RawCall, pid: int) -> None:
        """Only a call whose CLI has started is kept."""
        with self._lock:
            self.raw_calls.append(raw)
            raw.request.start(len(self.raw_calls), self.memory)

    def _note_kill(self, raw: RawCall) -> None:
        if self.is_closed and raw.is_busy:
            self.warnings.append(f"a call was still busy {_STRAGGLER_SECONDS} s after the end, and was killed")
        with self._lock:
            raw.is_lost = True
            raw.add("signal", SIGKILL)
            raw.add("exit", -SIGKILL)

    def _prepare(self, raw: RawCall, start: Start, client: str, env: Mapping[str, str]) -> None:
        if self.sandbox:
            raw.steps = self.sandbox.api.served[client]
        try:
            raw.inputs = read_inputs(raw.line.options, raw.cwd, self.rules.inputs)
            if not raw.line.is_command:
                project = Project(raw.cwd, raw.line.options, env)
                folder = WorkingFolder(project, raw.env, self.rules, self._findings, start.output_inodes)
                raw.follower = Follower(folder, raw.line, raw.frames)
                with self._lock:
                    self._running.add(raw.follower)
                    self._check_sharing(raw.follower)
        except OSError as error:
            raise FakeError(f"cannot read an input of the call: {error}") from None

    def _release(self, raw: RawCall) -> None:
        if raw.follower:
            with self._lock:
                self._running.discard(raw.follower)
                raw.follower.folder.close()

    def _note(self, raw: RawCall, kind: str, value: Any) -> None:
        with self._lock:
            raw.add(kind, value)
            if kind == "in" and raw.follower:  # a turn may have begun
                self._check_sharing(raw.follower)
            self._note_script_problems()

    def _note_script_problems(self) -> None:
        problems = self.sandbox.api.problems[self._earlier_problems :] if self.sandbox else []
        self._earlier_problems += len(problems)
        self.errors += map(FakeError, problems)

    def _check_sharing(self, follower: Follower) -> None:
        """When two calls run code in one folder at once, nobody can say whose change is whose."""
        for other in self._running - {follower}:
            if follower.is_busy and other.is_busy:
                follower.folder.note_neighbour(other.folder)
                other.folder.note_neighbour(follower.folder)

    def _ask_version(self) -> str:
        env = intercept.Unredirected(self.environment(os.environ, ""))
        with suppress(OSError, IndexError, subprocess.SubprocessError):
            argv = [self.cli or "", "--version"]
            done = subprocess.run(argv, env=env, cwd=os.sep, input=b"", capture_output=True, timeout=_VERSION_SECONDS)
            word = jsontext.to_text(done.stdout.split()[0])
            if word.replace(".", "").isdigit():
                return word
        return "unknown"
