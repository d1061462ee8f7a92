"""The plugin's flags and its keys in pytest's config, checked."""

import re
from pathlib import Path
from typing import Any

import pytest

_MARKER_KEYS = ("ignore", "inputs", "files", "allow_errors")


class Options:
    def __init__(self, config: pytest.Config) -> None:
        flags = config.known_args_namespace
        modes = [name for name in ("rerecord", "record", "replay") if getattr(flags, f"claude_{name}", False)]
        self.prune: bool = getattr(flags, "claude_prune", False)
        # The strongest flag wins, so that --claude-replay can stand in addopts.
        self.mode = modes[0] if modes else "replay" if self.prune else None
        script = getattr(flags, "claude_stub_api", None)
        if script and not self.mode:
            raise pytest.UsageError("--claude-stub-api needs --claude-record or --claude-rerecord")
        self.stub_script = config.invocation_params.dir / script if script else None
        folder = config.getini("claude_cassette_dir")
        self.cassette_dir: Path | None = config.rootpath / folder if folder else None
        self.in_process: bool = config.getini("claude_in_process")
        self.ignore = patterns("claude_ignore", config.getini("claude_ignore"))
        self.redact = patterns("claude_redact", config.getini("claude_redact"))
        self.flags = ";".join(config.getini("claude_flags"))
        self.speed, self.hang_cap = _number(config, "claude_speed"), _number(config, "claude_hang_cap")


def marker_settings(item: pytest.Item, markers: list[pytest.Mark]) -> dict[str, Any] | None:
    """What a test's `claude_cassette` markers say, or None if it has none. Lists add up."""
    settings: dict[str, Any] | None = None
    for marker in [marker for marker in markers if marker.name == "claude_cassette"]:
        if marker.args or marker.kwargs.keys() - _MARKER_KEYS:
            raise pytest.UsageError(f"{item.nodeid}: claude_cassette takes the keywords {', '.join(_MARKER_KEYS)}")
        settings = settings or {}
        for key, value in marker.kwargs.items():
            if key == "allow_errors":
                settings.setdefault(key, value)
            else:
                values = value if isinstance(value, list | tuple) else [value]
                texts = patterns(f"{item.nodeid}: ignore", values) if key == "ignore" else map(str, values)
                settings[key] = [*settings.get(key, ()), *texts]
    return settings


def patterns(where: str, values: Any) -> list[str]:
    try:
        return [as_text(value) for value in values]
    except re.error as error:
        raise pytest.UsageError(f"{where}: {error.pattern!r} is not a regular expression: {error}") from None


def as_text(pattern: str | re.Pattern[str]) -> str:
    """A pattern as text, flags included, since it is matched in another process."""
    compiled = re.compile(pattern)
    flags = "".join(letter for letter in "aimsx" if compiled.flags & getattr(re, letter.upper()))
    return pattern if isinstance(pattern, str) else f"(?{flags}){compiled.pattern}" if flags else compiled.pattern


def _number(config: pytest.Config, name: str) -> float:
    try:
        return abs(float(config.getini(name)))
    except TypeError:
        raise pytest.UsageError(f'{name} must be a number in quotes, such as "10"') from None
    except ValueError:
        raise pytest.UsageError(f"{name} must be a number, not {config.getini(name)!r}") from None
