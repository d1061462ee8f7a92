"""The `fake_claude` fixture's factory, and the fakes that it makes."""

import dataclasses
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from enum import Enum
from pathlib import Path, PurePath
from typing import Any, Self, TypedDict, Unpack

from claude_replay import launcher
from claude_replay.plugin.calls import Call, calls_in
from claude_replay.plugin.disk import real_disk
from claude_replay.plugin.options import as_text
from claude_replay.plugin.scopes import Json, Scope
from claude_replay.plugin.switchboard import Switchboard
from fake_claude import jsontext, scenarios
from fake_claude.answer_checks import check_answer
from fake_claude.state import State

Reply = str | dict[str, Any]


class Answer(TypedDict, total=False):
    """docs/testing.md describes each."""

    scenario: str | Sequence[str]
    reply: Reply | Sequence[Reply]
    tool_calls: Sequence[tuple[str, dict[str, Any]] | tuple[str, dict[str, Any], str]]
    result: dict[str, Any]
    stdout: str | bytes
    stderr: str | bytes
    exit_code: int
    files: Mapping[str, str | bytes | None]


def _checked(answer: Mapping[str, Any]) -> Json:
    given = {key: value for key, value in answer.items() if value is not None}
    plain: Json = json.loads(json.dumps(given, default=_plain))
    check_answer(plain)
    return plain


def _plain(value: Any) -> object:
    if isinstance(value, bytes):
        return jsontext.to_text(value)
    if isinstance(value, Enum | date | PurePath):
        return value.value if isinstance(value, Enum) else str(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if dataclasses.is_dataclass(type(value)):
        return dataclasses.asdict(value)
    raise TypeError(f"an answer holds only JSON values, bytes, dataclasses and models, not {type(value).__name__}")


class Fake:
    """Stands in for the CLI until the test ends, or makes another."""

    def __init__(self, scope: "_FakeScope", switchboard: Switchboard) -> None:
        self._scope, self._switchboard = scope, switchboard

    def when(
        self,
        pattern: str | re.Pattern[str] | None = None,
        *,
        argv: Sequence[str] | None = None,
        **answer: Unpack[Answer],
    ) -> Self:
        """Answer otherwise if `pattern` is found in the prompt and `argv` in the arguments. The first rule wins."""
        if (pattern is None and not argv) or isinstance(argv, str):
            raise TypeError("when() needs a pattern, or argv= as a list of arguments")
        if "cassette" in self._scope.settings and pattern is not None:
            raise TypeError("a cassette answers every prompt, so when() can only add subcommands to it")
        conditions = {"argv": list(argv or ())} | ({} if pattern is None else {"pattern": as_text(pattern)})
        self._scope.settings.setdefault("rules", []).append({**conditions, **_checked(answer)})
        with real_disk():
            self._switchboard.refresh()
            self._scope.update_own_launcher()
        return self

    @property
    def calls(self) -> list[Call]:
        with real_disk():
            return calls_in(self._scope.states(), self._scope.settings["name"])

    @property
    def path(self) -> str:
        """An executable that is this fake, from any program and in any environment."""
        with real_disk():
            return self._scope.missing_cli or self._scope.own_launcher()

    @property
    def env(self) -> dict[str, str]:
        """Variables that make this fake another program's `claude`."""
        path = os.pathsep.join([os.path.dirname(self.path), os.environ.get("PATH", os.defpath)])
        return {"PATH": path, "CLAUDE_LIB_CLI": self.path}

    def __repr__(self) -> str:
        return f"<fake claude {self._scope.settings['name']}>"


class _FakeScope(Scope):
    """A test's fakes share its state, so that one can resume a conversation that another began."""

    is_fake = True

    def __init__(self, settings: Json, in_process: bool, test: Scope) -> None:
        super().__init__(settings, in_process)
        self._test = test
        self.folder = Path(f"{settings['state']}-fake-{settings['name']}")

    def own_launcher(self) -> str:
        if not self.folder.exists():
            launcher.write(self.folder, launcher.for_fake(self.folder / "settings.json"))
            self.update_own_launcher()
        return str(self.folder / "claude")

    def update_own_launcher(self) -> None:
        if self.folder.exists():
            (self.folder / "settings.json").write_text(json.dumps(self.settings))

    def states(self) -> Iterator[State]:
        return self._test.states()

    def state_in_process(self) -> State:
        return self._test.memory()


class FakeFactory:
    def __init__(self, switchboard: Switchboard, test: Scope, test_folder: Path, in_process: bool) -> None:
        self.scopes: list[Scope] = []
        self._switchboard, self._test, self._test_folder, self._in_process = switchboard, test, test_folder, in_process

    def __call__(
        self,
        scenario: str | Sequence[str] | None = None,
        *,
        cassette: str | os.PathLike[str] | None = None,
        sessions: Sequence[str] = (),
        in_process: bool | None = None,
        **answer: Any,
    ) -> Fake:
        """Put a fake in the CLI's place. `answer` takes the keywords of `Answer`."""
        missing = scenario if scenario in scenarios.FIXTURE_ONLY else None
        checked = _checked({"scenario": None if missing else scenario, **answer})
        if cassette and checked:
            raise TypeError("give either a cassette or an answer, not both")
        settings = {key: value for key, value in self._test.settings.items() if key not in ("cassette", "remedy")}
        settings.update(name=str(len(self.scopes) + 1), log_env=True, sessions=_as_list(sessions))
        with real_disk():
            settings.update({"cassette": self._locate(cassette)} if cassette else {"answer": checked})
            scope = _FakeScope(settings, self._in_process if in_process is None else in_process, self._test)
            if missing:
                scope.missing_cli = scope.own_launcher()
                os.chmod(scope.missing_cli, 0o644) if missing == "not_executable" else os.remove(scope.missing_cli)
            self.scopes.append(scope)
            self._switchboard.push(scope)
        return Fake(scope, self._switchboard)

    def _locate(self, cassette: str | os.PathLike[str]) -> str:
        """Beside the test file, or else from the working folder or the project's root."""
        bases = (self._test_folder, Path.cwd(), Path(self._test.settings["folders"]["project"]))
        return str(next((base / cassette for base in bases if (base / cassette).exists()), bases[0] / cassette))


def _as_list(values: Sequence[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)
