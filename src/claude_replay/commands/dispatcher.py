"""The backend of `claude-record run`, under which each call chooses its own by its environment."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from claude_replay.backend import Backend, Shim, Start
from claude_replay.calls import Call
from claude_replay.commands import playing
from claude_replay.commands.tape import Tape
from claude_replay.file_names import file_name
from claude_replay.server import new_lock
from fake_claude import environment
from fake_claude.cli.flags import CommandLine
from fake_claude.errors import FakeError
from fake_claude.state import State

CASSETTE = "CLAUDE_CASSETTE"
_CHOOSE_A_FAKE = ("FAKE_CLAUDE_SCENARIO", "FAKE_CLAUDE_CASSETTE", "FAKE_CLAUDE_SETTINGS")
# Two tests with the same list of scenarios must each start at its beginning.
_TELL_TESTS_APART = (CASSETTE, "BATS_TEST_TMPDIR", "PYTEST_CURRENT_TEST", "VITEST_WORKER_ID", "JEST_WORKER_ID")
_FIT_FOR_EVERY_DISK = re.compile(
    r'[^<>:"\\|?*\x00-\x1f\x7f-\x9f\ud800-\udfff]*[^<>:"\\|?*\x00-\x20\x7f-\x9f\ud800-\udfff.]'
)
_MAX_NAME_BYTES = 200
_NO_CHOICE = f"this call names no answer. Set {CASSETTE}=name or FAKE_CLAUDE_SCENARIO=name in its environment."


class Dispatcher(Backend):
    """`open_cassette` makes the backend for a cassette, when a call first names it."""

    def __init__(self, folder: Path, tape: Tape, open_cassette: Callable[[Path, Start, State], Backend]) -> None:
        super().__init__()
        self.cassettes: dict[Path, Backend] = {}
        self._fakes: dict[str, Backend] = {}
        self._folder, self._tape, self._open_cassette = folder, tape, open_cassette
        self._state, self._lock = State(), new_lock()  # one state, so that any test can resume any conversation

    @property
    def backends(self) -> list[Backend]:
        return [*self.cassettes.values(), *self._fakes.values()]

    def answer(self, shim: Shim, start: Start, call: Call) -> None:
        with self._lock:
            backend = self._backend_for(start)
        backend.attend(shim, start, None)

    def close(self, patience: float = 0) -> None:
        for backend in self.backends:
            backend.close()
        super().close(patience)

    def _backend_for(self, start: Start) -> Backend:
        names_a_fake = any(start.env.get(name) for name in _CHOOSE_A_FAKE)
        if start.env.get(CASSETTE) and not names_a_fake:
            path = self._path_of(start.env[CASSETTE])
            if path not in self.cassettes:
                self.cassettes[path] = self._open_cassette(path, start, self._state)
            return self.cassettes[path]
        if not (names_a_fake or CommandLine(start.argv).is_command):
            raise FakeError(_NO_CHOICE)
        return self._fake_for(_with_full_paths(start.env, start.cwd))

    def _fake_for(self, env: Mapping[str, str]) -> Backend:
        key = repr(sorted(item for item in env.items() if item[0].startswith(("FAKE_CLAUDE_", *_TELL_TESTS_APART))))
        if key not in self._fakes:
            name = str(len(self._fakes))
            self._fakes[key] = playing.backend_for(self._tape, environment.fake_from(env, self._state, name), name)
        return self._fakes[key]

    def _path_of(self, name: str) -> Path:
        """A name is used as it is, slashes for folders included, unless some disk would refuse it."""
        parts = name.split("/")
        if all(_FIT_FOR_EVERY_DISK.fullmatch(part) and len(part.encode()) <= _MAX_NAME_BYTES for part in parts):
            return self._folder / f"{name}.jsonl"
        return self._folder / file_name(name)


def _with_full_paths(env: Mapping[str, str], cwd: str) -> dict[str, str]:
    return {**env, **{name: os.path.join(cwd, env[name]) for name in _CHOOSE_A_FAKE[1:] if env.get(name)}}
