"""What the fake was told to do, by a settings file and by `FAKE_CLAUDE_*` variables."""

from __future__ import annotations

import json

from fake_claude.actions import FakeError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from fake_claude.actions import Json

_NUMBER = (int, float)
_KINDS: dict[str, type | tuple[type, ...]] = {
    "answer": dict,  # the keywords of the `fake_claude(...)` fixture
    "rules": list,  # more answers, each with a `pattern`, an `argv` or both
    "sessions": list,  # conversation ids that may be resumed
    "cassette": str,
    "ignore": list,
    "inputs": list,
    "redact": list,
    "folders": dict,  # more folders to mask, by name
    "remedy": str,  # what a miss tells the user to do
    "flags": str,
    "speed": _NUMBER,
    "state": str,
    "name": str,  # tells apart fakes that share a state folder
    "log_env": bool,
    "owner": int,  # a process whose end also ends a hanging fake
    "hang_cap": _NUMBER,
    "reply_timeout": _NUMBER,
}
_VARIABLES = ("cassette", "state", "flags", "speed", "reply_timeout")


def load(path: str | None, env: Mapping[str, str]) -> Json:
    """`path` is a launcher's own file, whose answers are already checked."""
    settings = _read(path) if path else {}
    if not path and (path := env.get("FAKE_CLAUDE_SETTINGS")):
        from fake_claude.answer_checks import check_settings

        check_settings(settings := _read(path), path)
    inherited = _from_env(env)
    if "answer" in settings or "cassette" in settings:
        inherited.pop("cassette", None)
    return {**inherited, **settings}


def _read(path: str) -> Json:
    try:
        with open(path, "rb") as file:
            settings = json.loads(file.read())
    except (OSError, ValueError) as error:
        raise FakeError(f"cannot read the settings file {path}: {error}") from None
    if not isinstance(settings, dict):
        raise FakeError(f"the settings file {path} must hold a JSON object")
    for key, value in settings.items():
        if not isinstance(value, _KINDS.get(key, ())):
            raise FakeError(f"{key!r} in {path} is unknown or has the wrong type. Known keys: {', '.join(_KINDS)}")
    return settings


def _from_env(env: Mapping[str, str]) -> Json:
    settings: Json = {}
    for key in _VARIABLES:
        if value := env.get(name := f"FAKE_CLAUDE_{key.upper()}"):
            settings[key] = value if _KINDS[key] is str else _number(name, value)
    if scenarios := env.get("FAKE_CLAUDE_SCENARIO"):
        if "cassette" in settings:
            raise FakeError("FAKE_CLAUDE_SCENARIO and FAKE_CLAUDE_CASSETTE are both set. Unset one of them.")
        settings["answer"] = {"scenario": [name.strip() for name in scenarios.split(",")]}
    return settings


def _number(name: str, value: str) -> float:
    if not value.replace(".", "", 1).isdecimal():
        raise FakeError(f"{name} must be a number such as 1 or 0.5, not {value!r}")
    return float(value)
