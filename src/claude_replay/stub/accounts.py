"""The ways by which a CLI that was pointed at the stub API could still reach an account."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress

from claude_lib._runtime.cli_files import CliFiles, read_settings
from claude_replay import system
from claude_replay.intercept import Unredirected
from fake_claude.errors import FakeError
from fake_claude.jsontext import Json

# With this set, the CLI takes no address, proxy, key or login from its files.
IGNORE_LOGINS = "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"
_KNOWN_TO_OBEY = (2, 1, 358)
_ROUTES = (
    "ANTHROPIC_",
    "CLAUDE_CODE_API_KEY",
    "CLAUDE_CODE_HOST_",
    "CLAUDE_CODE_OAUTH",
    "CLAUDE_CODE_USE_",
    "CLAUDE_SECURESTORAGE_",
)
_KEY_SETTINGS = ("apiKeyHelper", "primaryApiKey")
_VERSION_SECONDS = 30


def is_route(name: str) -> bool:
    """Whether a variable could lead the CLI away from the stub API."""
    return name.startswith(_ROUTES) or name.lower().endswith("_proxy")


def check(cli: str, options: Json, cwd: str, env: Mapping[str, str]) -> None:
    """Raises FakeError if the call's files lead to an account, and its CLI may be too old to ignore them."""
    way = next(_ways_to_an_account(options, cwd, env), None)
    if way and _version(cli, env) < _KNOWN_TO_OBEY:
        raise FakeError(
            f"the real CLI was not started, because {way} could lead it to an account. "
            f"Remove that, or use Claude Code {'.'.join(map(str, _KNOWN_TO_OBEY))} or later, which ignores it here."
        )


def _ways_to_an_account(options: Json, cwd: str, env: Mapping[str, str]) -> Iterator[str]:
    files = CliFiles(cwd, env)
    if os.path.exists(login := os.path.join(files.user_folder, ".credentials.json")):
        yield f"the login in {login}"
    paths = [*files.user_settings(), f"{files.user_folder}/.config.json", *files.folder_settings()]
    paths += (f"{folder}/managed-settings.json" for folder in system.MANAGED_SETTINGS_FOLDERS)
    sources = {path: path for path in paths} | {"--settings": str(options.get("settings", "{}"))}
    for label, source in sources.items():
        yield from (f"{name} in {label}" for name in _routes_in(read_settings(source, cwd)))


def _routes_in(settings: Json) -> list[str]:
    variables = settings["env"] if isinstance(settings.get("env"), dict) else {}
    routes = [name for name in variables if is_route(name) and not name.endswith("_MODEL")]
    moves = [name for name in (*system.HOME_VARIABLES, "CLAUDE_CONFIG_DIR") if name in variables]
    return [*routes, *moves, *filter(settings.get, _KEY_SETTINGS)]


def _version(cli: str, env: Mapping[str, str]) -> tuple[int, ...]:
    """Empty if the CLI does not say. It is asked with a home in which it can find nothing."""
    bare = Unredirected(system.essential_variables(), PATH=env.get("PATH", os.defpath))
    bare.update(dict.fromkeys(system.HOME_VARIABLES, os.devnull))
    with suppress(OSError, subprocess.SubprocessError):
        argv = [cli, "--version"]
        done = subprocess.run(argv, env=bare, cwd=os.sep, input=b"", capture_output=True, timeout=_VERSION_SECONDS)
        if found := re.match(rb"(\d+)\.(\d+)\.(\d+)", done.stdout):
            return tuple(map(int, found.groups()))
    return ()
