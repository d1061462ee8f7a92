"""`import`: saved output of the CLI becomes a cassette."""

from pathlib import Path

import click

from claude_replay.commands import recording, shared
from claude_replay.commands.shared import own_failures, say
from claude_replay.record import saved_output, writer
from claude_replay.record.recorder import Recorder
from claude_replay.record.rules import Rules
from fake_claude.cassette.format import IMPORTED


@click.command("import", epilog='Example: claude-record import production.log outage.jsonl --prompt "Sum it up"')
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("cassette", type=shared.PATH)
@click.option(
    "--prompt", "prompts", multiple=True, metavar="TEXT", help="What was asked, once for each turn. Default: any."
)
@shared.redact
def import_output(file: Path, cassette: Path, prompts: tuple[str, ...], redact: list[str]) -> None:
    """Make a redacted cassette of FILE, which holds the CLI's stream-json or json output."""
    with own_failures():
        recorder = Recorder(None, Rules(redact=redact))
        recorder.raw_calls = saved_output.calls_in(file, prompts)
        writer.check_target(cassette)
        draft = writer.write_draft(
            cassette, recorder, origin=IMPORTED, source=file.name, prompts="" if prompts else "any"
        )
        recording.keep(draft, cassette)
    matches = "these prompts" if prompts else "any prompt"
    say(f"wrote {cassette}. The output does not show the options, so it answers {matches} whatever they are.")
