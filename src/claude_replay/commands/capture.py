"""`capture`: all calls of a command go into one cassette."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from claude_replay.commands import recording, shared, wrapped
from claude_replay.commands.shared import own_failures, say
from claude_replay.commands.tape import Tape
from fake_claude.console import exit_as
from fake_claude.errors import FAILURE_CODE


@click.command(epilog="Example: claude-record capture run.jsonl --stub-api 429.json -- python app.py")
@click.argument("cassette", type=shared.PATH)
@shared.command
@shared.stub_api
@shared.cli
@shared.files
@shared.inputs
@shared.exclude
@shared.ignore
@shared.redact
def capture(cassette: Path, command: tuple[str, ...], **options: Any) -> None:
    """Run COMMAND, and record each call of the CLI that it makes."""
    tape = Tape(**options)
    with own_failures(FAILURE_CODE), ExitStack() as resources:
        recorder = recording.recorder_for(tape, cassette, resources)
        code = wrapped.run(command, recorder, recorder.cli)
        if recorder.raw_calls or recorder.errors:
            recording.keep(recording.write_draft(tape, cassette, recorder), cassette)
        else:
            say(f"the command never called the CLI, so {cassette} was not written. It must find `claude` on PATH.")
            code = code or FAILURE_CODE
    exit_as(code)
