"""The `claude-record` command."""

import click

from claude_replay.commands.capture import capture, replay
from claude_replay.commands.importing import import_output
from claude_replay.commands.probe import probe
from claude_replay.commands.reading import check, drift, scenarios, show
from claude_replay.commands.run import run
from claude_replay.commands.stub import stub


@click.group(
    commands=[capture, replay, run, stub, probe, import_output, show, check, drift, scenarios],
    epilog='Example: claude-record capture run.jsonl -- claude -p "Say hi"',
)
@click.version_option(package_name="claude-lib")
def group() -> None:
    """Test any program that calls the Claude Code CLI: with cassettes, with faults, or on a scripted model."""


def main() -> None:
    """On Windows, click would expand each `*`, `~` and `%NAME%` in the arguments, and so in a prompt."""
    group(windows_expand_args=False)
