"""`show`, `check` and `scenarios`, which run nothing."""

import sys
from pathlib import Path

import click

from claude_replay.commands import shared
from claude_replay.commands.shared import own_failures, say
from claude_replay.record import audit, transcript
from fake_claude.cassette.format import Cassette
from fake_claude.scenarios.catalogue import FIXTURE_ONLY, SCENARIOS


@click.command(epilog="Example: claude-record show run.jsonl")
@click.argument("cassette", type=shared.PATH)
def show(cassette: Path) -> None:
    """Print a cassette as a readable transcript."""
    with own_failures():
        for line in transcript.lines(Cassette(str(cassette))):
            click.echo(line)


@click.command(epilog="Example: claude-record check tests/cassettes")
@click.argument("paths", nargs=-1, type=shared.EXISTING)
@shared.redact
def check(paths: tuple[Path, ...], redact: list[str]) -> None:
    """Validate cassettes and look for secrets in them. PATHS are files or folders; the default is this folder."""
    files = cassettes_in(paths)
    problems = [problem for file in files for problem in audit.problems(file, redact)]
    for problem in problems:
        say(problem)
    click.echo(f"Cassettes checked: {len(files)}. Problems: {len(problems)}.")
    sys.exit(bool(problems))


@click.command(epilog="Example: FAKE_CLAUDE_SCENARIO=hang fake_claude -p hi")
def scenarios() -> None:
    """List the fake's scenarios, and say which are recorded and which synthetic."""
    for name, scenario in SCENARIOS.items():
        click.echo(f"{name:<23}{'synthetic' if scenario.is_synthetic else 'recorded':<11}{scenario.summary}")
    for name in FIXTURE_ONLY:
        click.echo(f"{name:<23}{'synthetic':<11}finding and starting the CLI fail (pytest fixture only)")


def cassettes_in(paths: tuple[Path, ...]) -> list[Path]:
    if files := list(audit.find(paths or [Path()])):
        return files
    say(f"found no cassette in {', '.join(map(str, paths)) or 'this folder'}")
    sys.exit(1)
