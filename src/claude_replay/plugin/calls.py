"""`fake.calls`: what the code under test sent."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from fake_claude.actions import FAILURE_CODE
from fake_claude.secrets import Secrets
from fake_claude.state import State

_LISTS = {"prompt": "prompts", "signal": "signals", "tool": "tool_results"}
_REFUSED = (1, FAILURE_CODE)


class Environment(dict[str, str]):
    """Holds the true values, and shows none of its secrets."""

    def __repr__(self) -> str:
        secrets = Secrets(self)
        return repr({name: secrets.hide(value) for name, value in self.items()})


@dataclass(repr=False)
class Call:
    """One start of the CLI. `options` has the flags by long name, such as `options["allowed_tools"]`."""

    argv: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    cwd: str = ""
    env: dict[str, str] = field(default_factory=dict)
    prompts: list[str] = field(default_factory=list)
    signals: list[int] = field(default_factory=list)
    tool_results: list[dict[str, Any]] = field(default_factory=list)  # each with name, input, content and is_error
    exit_code: int | None = None

    @property
    def prompt(self) -> str | None:
        """The first prompt."""
        return self.prompts[0] if self.prompts else None

    def __repr__(self) -> str:
        return Secrets({**os.environ, **self.env}).hide(f"Call(prompts={self.prompts!r}, argv={self.argv!r})")

    def _is_spare(self) -> bool:
        return self.options.get("input_format") == "stream-json" and not self.prompts and self.exit_code not in _REFUSED


def calls_in(states: Iterable[State], fake_name: str) -> list[Call]:
    """In the order of their start. A process that only waited for a prompt, such as a pool's spare, is left out."""
    calls: dict[tuple[int, int], Call] = {}
    for source, state in enumerate(states):
        for entry in state.entries():
            if entry.get("fake") == fake_name:
                calls[source, entry["call"]] = Call()
            if call := calls.get((source, entry["call"])):
                _add(call, entry)
    return [call for _, call in sorted(calls.items()) if not call._is_spare()]


def _add(call: Call, entry: dict[str, Any]) -> None:
    for key, value in entry.items():
        if key in _LISTS:
            getattr(call, _LISTS[key]).append(value)
        elif hasattr(call, key):
            setattr(call, key, Environment(value) if key == "env" else value)
