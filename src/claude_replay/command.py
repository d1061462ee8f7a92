"""The `claude-record` command."""

from collections import UserDict
from importlib import import_module
from typing import Any

import click

_SUBCOMMANDS = {
    "capture": ("capture", "capture"),
    "check": ("reading", "check"),
    "drift": ("drift", "drift"),
    "import": ("importing", "import_output"),
    "probe": ("probe", "probe"),
    "replay": ("replay", "replay"),
    "run": ("run", "run"),
    "scenarios": ("reading", "scenarios"),
    "show": ("reading", "show"),
    "stub": ("stub", "stub"),
}  # the module in `commands`, and the function in it


class _Subcommands(UserDict[str, Any]):
    """Imports only the one that is asked for. Together they take longer to load than most take to run."""

    def __getitem__(self, name: str) -> Any:
        module, function = self.data[name]
        return getattr(import_module(f"claude_replay.commands.{module}"), function)


@click.group(
    commands=_Subcommands(_SUBCOMMANDS), epilog='Example: claude-record capture run.jsonl -- claude -p "Say hi"'
)
@click.version_option(package_name="claude-lib")
def group() -> None:
    """Test any program that calls the Claude Code CLI: with cassettes, with faults, or on a scripted model."""


def main() -> None:
    """On Windows, click would expand each `*`, `~` and `%NAME%` in the arguments, and so in a prompt."""
    group(windows_expand_args=False)
