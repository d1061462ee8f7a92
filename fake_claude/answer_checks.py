"""Checks an answer that a user wrote, as keywords of the fixture or in a settings file."""

from __future__ import annotations

import re

from fake_claude import scenarios
from fake_claude.actions import FakeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from fake_claude.actions import Json


def _are(kind: Any, values: Any) -> bool:
    values = values if isinstance(values, list) else [values]
    return bool(values) and all(isinstance(value, kind) for value in values)


def _is_tool_call(call: Any) -> bool:
    return isinstance(call, list) and [type(part) for part in call] in ([str, dict], [str, dict, str])


_CHECKS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "scenario": (lambda value: _are(str, value), "a name, or a list of names"),
    "reply": (lambda value: _are(str | dict, value), "a string or a dict, or a list of them with one per turn"),
    "tool_calls": (lambda value: isinstance(value, list) and all(map(_is_tool_call, value)), "[(name, input), ...]"),
    "result": (lambda value: isinstance(value, dict), "a dict"),
    "stdout": (lambda value: isinstance(value, str), "text or bytes"),
    "stderr": (lambda value: isinstance(value, str), "text or bytes"),
    "exit_code": (lambda value: isinstance(value, int), "a number; a negative one is a signal"),
    "files": (lambda value: isinstance(value, dict) and _are(str | None, [*value.values(), None]), "{path: text}"),
}


def check_answer(answer: Json) -> None:
    """Raises TypeError or ValueError."""
    for key, value in answer.items():
        if key not in _CHECKS:
            raise TypeError(f"unknown keyword {key!r}; an answer takes {', '.join(_CHECKS)}")
        if not _CHECKS[key][0](value):
            raise TypeError(f"{key} must be {_CHECKS[key][1]}")
    names = answer.get("scenario", [])
    try:
        for name in [names] if isinstance(names, str) else names:
            scenarios.get(name)
    except FakeError as error:
        raise ValueError(str(error)) from None


def check_settings(settings: Json, path: str) -> None:
    try:
        check_answer(settings.get("answer", {}))
        for rule in map(dict, settings.get("rules", ())):
            re.compile(rule.pop("pattern", ""))
            if not isinstance(rule.pop("argv", []), list):
                raise TypeError("argv must be a list")
            check_answer(rule)
        for pattern in (*settings.get("ignore", ()), *settings.get("redact", ())):
            re.compile(pattern)
    except (TypeError, ValueError, re.error) as error:
        raise FakeError(f"in {path}: {error}") from None
