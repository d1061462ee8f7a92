"""`replay`: one cassette answers for a whole command."""

import os
from pathlib import Path
from typing import Any

import click

from claude_replay.commands import playing, shared, wrapped
from claude_replay.commands.shared import own_failures, say
from claude_replay.commands.tape import Tape
from claude_replay.fake_backend import FakeBackend
from fake_claude.cassette.format import Cassette
from fake_claude.console import exit_as
from fake_claude.errors import FAILURE_CODE
from fake_claude.state import State

_RECORD_AGAIN = "It needs recording again."


@click.command(epilog="Example: claude-record replay run.jsonl -- python app.py")
@click.argument("cassette", type=shared.PATH)
@shared.command
@shared.speed
@shared.exclude
@shared.ignore
@shared.redact
def replay(cassette: Path, command: tuple[str, ...], **options: Any) -> None:
    """Run COMMAND with the cassette answering for the CLI. A miss fails the run, even if COMMAND hides it."""
    tape = Tape(**options)
    capture_line = tape.quote("claude-record", "capture", str(cassette), "--")
    with own_failures(FAILURE_CODE):
        Cassette(str(cassette), f"To record it, run: {capture_line} {tape.quote(*command)}")
        player = playing.player_for(tape, cassette, _RECORD_AGAIN, os.environ, State())
        code = wrapped.run(command, player)
    if player.errors and code != FAILURE_CODE:
        say(str(player.errors[0]))
    if player.has_missed:
        say(_remedy(player, capture_line, tape.quote(*command)))
    elif not (player.errors or code) and (unused := player.unused_calls()):
        say(f"the command no longer makes call {', '.join(map(str, unused))} of {cassette}")
    exit_as(FAILURE_CODE if player.errors else code)


def _remedy(player: FakeBackend, capture_line: str, command: str) -> str:
    """A call that this run did not make may be another test's, which recording this command alone would drop."""
    if not player.unused_calls():
        return f"To record it, run: {capture_line} {command}"
    return (
        f"To record it, run: {capture_line} WHOLE_COMMAND\n"
        "That must make all of the cassette's calls, so filter out no test. "
        "`claude-record run` gives each test a cassette of its own."
    )
