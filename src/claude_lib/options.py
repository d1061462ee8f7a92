"""A call's options: their names and types, and how they combine with the environment and the config."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from claude_lib import config
from claude_lib.results import Json

if TYPE_CHECKING:
    from claude_lib.agent import Agent

Path = str | os.PathLike[str]
Approval = bool | str
_DEFAULT_TIMEOUT = 600
_AGENT_OPTIONS = frozenset({"instructions", "skills", "tools", "approve", "output_type"})


class Options(TypedDict, total=False):
    """docs/library.md describes each. None means the default."""

    caller: str | None
    timeout: float | None
    idle_timeout: float | None
    retries: int | None
    model: str | None
    system_prompt: str | None
    allowed_tools: Sequence[str] | None
    disallowed_tools: Sequence[str] | None
    permission_mode: str | None
    max_turns: int | None
    max_budget_usd: float | None
    mcp_config: Mapping[str, Any] | Path | None
    cwd: Path | None
    env: Mapping[str, str | None] | None
    cli_path: Path | None
    extra_args: Sequence[str] | None
    expand: bool | None
    isolated: bool | None
    on_raw: Callable[[Json], object] | None
    instructions: Path | Sequence[Path] | None
    skills: Path | None
    tools: Sequence[Callable[..., Any]] | None
    approve: Callable[[str, Json], Approval | Awaitable[Approval]] | None
    output_type: Any


_Check = tuple[Callable[[Any], object], str]


def _list_of(kind: Any) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list | tuple) and all(isinstance(item, kind) for item in value)


_TEXT: _Check = (lambda value: isinstance(value, str), "a string")
_SWITCH: _Check = (lambda value: isinstance(value, bool), "True or False")
_PATH: _Check = (lambda value: isinstance(value, str | os.PathLike), "a path")
_NUMBER: _Check = (lambda value: isinstance(value, int | float) and not isinstance(value, bool), "a number")
_COUNT: _Check = (lambda value: type(value) is int, "a whole number")
_NAMES: _Check = (lambda value: isinstance(value, str) or _list_of(str)(value), "a list of strings")
_FUNCTION: _Check = (callable, "a function")
_CHECKS: dict[str, _Check] = {
    **dict.fromkeys(("caller", "model", "system_prompt", "permission_mode"), _TEXT),
    **dict.fromkeys(("timeout", "idle_timeout", "max_budget_usd"), _NUMBER),
    **dict.fromkeys(("retries", "max_turns"), _COUNT),
    **dict.fromkeys(("allowed_tools", "disallowed_tools"), _NAMES),
    **dict.fromkeys(("cwd", "cli_path", "skills"), _PATH),
    **dict.fromkeys(("expand", "isolated"), _SWITCH),
    **dict.fromkeys(("on_raw", "approve"), _FUNCTION),
    "mcp_config": (lambda value: isinstance(value, Mapping | str | os.PathLike), "a dict or a path"),
    "env": (
        lambda value: isinstance(value, Mapping) and _list_of(str | None)([*value, *value.values()]),
        "a dict of strings, with None to unset",
    ),
    "extra_args": (_list_of(str), "a list of strings"),
    "instructions": (lambda value: _PATH[0](value) or _list_of(str | os.PathLike)(value), "a path or a list of paths"),
    "tools": (_list_of(Callable), "a list of functions (allowed_tools takes names)"),
    "output_type": (lambda value: not isinstance(value, str), "a type or a JSON Schema"),
}


class Settings:
    """Checked options. An argument outranks the environment, which outranks the config file."""

    def __init__(self, options: Mapping[str, Any], agent: Agent | None = None) -> None:
        self.given = given = {name: value for name, value in options.items() if _is_set(name, value)}
        self.config = config.load()
        self.timeout: float = given.get("timeout") or self.config.get("timeoutMs", _DEFAULT_TIMEOUT * 1000) / 1000
        self.model: str | None = given.get("model") or self.config.get("model")
        self.cli = _program(given.get("cli_path") or os.environ.get("CLAUDE_LIB_CLI") or self.config.get("cliPath"))
        self.cwd = os.path.abspath(given.get("cwd", "."))
        if isinstance(servers := given.get("mcp_config"), str | os.PathLike) and not str(servers).lstrip().startswith(
            "{"
        ):
            given["mcp_config"] = os.path.abspath(servers)
        self.agent = agent
        if not agent and given.keys() & _AGENT_OPTIONS:
            from claude_lib.agent import Agent

            self.agent = Agent(given)

    def with_changes(self, changes: Mapping[str, Any]) -> Settings:
        """What was already found or read stays as it is."""
        fixed = {**self.given, "cwd": self.cwd, "cli_path": self.cli}
        return Settings({**fixed, **changes}, None if changes.keys() & {*_AGENT_OPTIONS, "extra_args"} else self.agent)


def check_prompt(prompt: object) -> None:
    if not isinstance(prompt, str):
        raise TypeError(f"the prompt must be a string, not {type(prompt).__name__}")
    if not prompt or prompt.isspace():
        raise ValueError("the prompt is empty")


def _is_set(name: str, value: Any) -> bool:
    if name not in _CHECKS:
        from difflib import get_close_matches

        hint = "".join(f"; did you mean {close!r}?" for close in get_close_matches(name, _CHECKS, 1))
        raise TypeError(f"unknown option {name!r}{hint}")
    if value is None:
        return False
    check = _CHECKS[name]
    if not check[0](value):
        raise TypeError(f"{name} must be {check[1]}; got this {type(value).__name__} instead")
    if check in (_NUMBER, _COUNT) and not (value > 0 or (name, value) == ("retries", 0)):
        raise ValueError(f"{name} must be {'0 or more' if name == 'retries' else 'more than 0'}, not {value}")
    return True


def _program(path: Path | None) -> str:
    """A bare name is looked up on PATH. Anything else is fixed now, so that `cwd` cannot change its meaning."""
    name = os.path.expanduser(path or "claude")
    return os.path.abspath(name) if os.sep in name or isinstance(path, os.PathLike) else name
