"""How the commands record into a cassette."""

from contextlib import ExitStack
from pathlib import Path

from claude_replay.commands.shared import say
from claude_replay.commands.tape import Tape
from claude_replay.real_backend import find_cli
from claude_replay.record import drafts, playback_check, writer
from claude_replay.record.recorder import Recorder
from claude_replay.record.rules import Rules


def recorder_for(tape: Tape, cassette: Path, resources: ExitStack) -> Recorder:
    writer.check_target(cassette)
    sandbox = None
    if tape.stub_api:
        from claude_replay.stub import script
        from claude_replay.stub.sandbox import Sandbox  # its HTTP server is slow to import

        sandbox = resources.enter_context(Sandbox(script.load(tape.stub_api)))
    recorder = Recorder(find_cli(tape.cli), Rules(tape.files, tape.inputs, tape.redact, exclude=tape.exclude), sandbox)
    recorder.memory.shared = tape.conversations
    return recorder


def write_draft(tape: Tape, cassette: Path, recorder: Recorder) -> Path:
    """Write what was recorded beside the cassette, and say where it would not replay as it ran."""
    patterns = {"ignore": list(tape.ignore), "inputs": list(tape.inputs), "exclude": list(tape.exclude)}
    draft = writer.write_draft(cassette, recorder, **patterns)
    for warning in (*recorder.warnings, *playback_check.differences(draft, recorder)):
        say(warning)
    return draft


def keep(draft: Path, cassette: Path) -> None:
    if warning := drafts.back_up_if_calls_are_lost(draft, cassette):
        say(warning)
    drafts.keep(draft, cassette)
