"""`run`: a cassette or a scenario for each test of a suite in any language."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from claude_replay.backend import Backend, Start
from claude_replay.commands import playing, recording, shared, wrapped
from claude_replay.commands.dispatcher import Dispatcher
from claude_replay.commands.shared import own_failures, say
from claude_replay.commands.tape import Tape
from claude_replay.fake_backend import FakeBackend
from claude_replay.real_backend import find_cli
from claude_replay.record import drafts
from claude_replay.record.outage import outage_in
from claude_replay.record.recorder import Recorder
from fake_claude.console import exit_as
from fake_claude.errors import FAILURE_CODE, FakeError
from fake_claude.state import State

_DEFAULT_FOLDER = Path("cassettes")


@click.command(epilog="Example: claude-record run --record -- npm test")
@shared.command
@click.option(
    "--dir", "folder", type=shared.PATH, default=_DEFAULT_FOLDER, help="The cassettes' folder.", show_default=True
)
@click.option("--record", is_flag=True, help="Record the named cassettes that are missing or stale.")
@click.option("--allow-errors", is_flag=True, help="Also save a rate limit, a login failure or a server error.")
@shared.stub_api
@shared.cli
@shared.speed
@shared.files
@shared.inputs
@shared.exclude
@shared.ignore
@shared.redact
def run(command: tuple[str, ...], folder: Path, record: bool, allow_errors: bool, **options: Any) -> None:
    """Run COMMAND, where each call of the CLI chooses what answers it.

    With CLAUDE_CASSETTE=name in its environment, a call replays name.jsonl. With FAKE_CLAUDE_SCENARIO=name, it gets
    that scenario. A miss fails the run, even if COMMAND hides it.
    """
    suite = _Suite(command, folder, Tape(**options), allow_errors)
    with own_failures(FAILURE_CODE):
        code = suite.record() if record else suite.replay()
    exit_as(code)


class _Suite:
    def __init__(self, command: Sequence[str], folder: Path, tape: Tape, allow_errors: bool) -> None:
        self._command, self._folder, self._tape, self._allow_errors = command, folder, tape, allow_errors
        place = [] if folder == _DEFAULT_FOLDER else ["--dir", str(folder)]
        place += ["--stub-api", str(tape.stub_api)] if tape.stub_api else []
        self._remedy = "To record it, run: " + tape.quote("claude-record", "run", "--record", *place, "--", *command)
        self._may_record = False
        self._stale: set[Path] = set()
        self._drafts: dict[Path, Path] = {}

    def replay(self) -> int:
        return self._verdict(*self._run_once())

    def record(self) -> int:
        """A miss shows only when part of its test has replayed, so the command must run again to record that test."""
        self._may_record, code = True, FAILURE_CODE
        try:
            while True:
                exit_code, dispatcher = self._run_once()
                missed = {path for path, backend in dispatcher.cassettes.items() if backend.has_missed}
                self._stale = missed - self._drafts.keys()
                has_other_errors = any(each.errors and not each.has_missed for each in dispatcher.backends)
                if exit_code < 0 or has_other_errors or not self._stale:
                    return (code := self._verdict(exit_code, dispatcher))
                say(f"running the command again, to record what is stale: {', '.join(map(str, sorted(self._stale)))}")
        finally:
            self._settle_drafts(went_well=code == 0)

    def _run_once(self) -> tuple[int, Dispatcher]:
        with ExitStack() as resources:
            dispatcher = Dispatcher(self._folder, self._tape, lambda *call: self._open(resources, *call))
            code = wrapped.run(self._command, dispatcher, find_cli(self._tape.cli) if self._may_record else None)
            for cassette, backend in dispatcher.cassettes.items():
                if isinstance(backend, Recorder):
                    self._write_draft(cassette, backend)
        return code, dispatcher

    def _open(self, resources: ExitStack, cassette: Path, start: Start, state: State) -> Backend:
        source = self._drafts.get(cassette, cassette)
        if self._may_record and (cassette in self._stale or not source.exists()):
            return recording.recorder_for(self._tape, cassette, resources)
        return playing.player_for(self._tape, source, self._remedy, start.env, state)

    def _write_draft(self, cassette: Path, recorder: Recorder) -> None:
        if not self._allow_errors and (outage := next(filter(None, map(outage_in, recorder.raw_calls)), None)):
            hint = "If the test is about that, pass --allow-errors."
            recorder.errors.append(
                FakeError(f"{cassette} is not recorded, because the CLI had an outage: {outage}\n{hint}")
            )
        if recorder.raw_calls and not recorder.errors:
            self._drafts[cassette] = recording.write_draft(self._tape, cassette, recorder)

    def _verdict(self, code: int, dispatcher: Dispatcher) -> int:
        errors = dict.fromkeys(str(error) for each in (dispatcher, *dispatcher.backends) for error in each.errors)
        for error in errors:
            say(error)
        for cassette, backend in dispatcher.cassettes.items() if not (errors or code) else ():
            if isinstance(backend, FakeBackend) and (unused := backend.unused_calls()):
                say(f"this run did not make call {', '.join(map(str, unused))} of {cassette}")
        return FAILURE_CODE if errors else code

    def _settle_drafts(self, went_well: bool) -> None:
        for cassette, draft in self._drafts.items():
            if went_well:
                recording.keep(draft, cassette)
                say(f"recorded {cassette}")
            else:
                say(f"{cassette} is not saved, because the command failed. {drafts.set_aside(draft, cassette)}")
