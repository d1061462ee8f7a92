"""`drift`: what another CLI does differently from the recorded one."""

import json
import sys
from pathlib import Path

import click

from claude_replay.commands import shared
from claude_replay.commands.reading import cassettes_in
from claude_replay.commands.shared import own_failures, say
from claude_replay.drift import check as drift_check
from claude_replay.real_backend import find_cli
from fake_claude.cassette.diff import visible
from fake_claude.cassette.format import Cassette


@click.command(epilog="Example: claude-record drift tests/cassettes --cli ./new/claude")
@click.argument("paths", nargs=-1, type=shared.EXISTING)
@click.option("--cli", metavar="PATH", required=True, help="The CLI to compare with.")
@click.option("--run-tools", is_flag=True, help="Also run calls whose recorded tools, hooks or MCP commands would run.")
@shared.as_json
def drift(paths: tuple[Path, ...], cli: str, run_tools: bool, as_json: bool) -> None:
    """Run recorded calls on another CLI, with no account, and report what changed.

    Exits with 1 if something was removed or changed, or if nothing could be compared.
    """
    with own_failures():
        real = find_cli(cli) or cli
        cassettes = [Cassette(str(path)) for path in cassettes_in(paths)]
        total = sum(1 for cassette in cassettes for _ in cassette.recordings())
        calls = (verdict for cassette in cassettes for verdict in drift_check.check(cassette, real, run_tools))
        with click.progressbar(calls, total, "Comparing", file=sys.stderr, hidden=not sys.stderr.isatty()) as progress:
            verdicts = list(progress)
    compared = sum(not verdict.skipped for verdict in verdicts)
    breaking = sum(each.change != "added" for verdict in verdicts for each in verdict.differences)
    if as_json:
        listed = [{**each._asdict(), "differences": [d._asdict() for d in each.differences]} for each in verdicts]
        click.echo(json.dumps({"compared": compared, "breaking": breaking, "calls": listed}, indent=2))
    else:
        _print_verdicts(verdicts)
        click.echo(f"Calls compared: {compared} of {total}. Removed or changed: {breaking}.")
    if not compared:
        say("nothing was compared. --run-tools also runs the calls that were skipped for their tools.")
    sys.exit(bool(breaking or not compared))


def _print_verdicts(verdicts: list[drift_check.Verdict]) -> None:
    """Each difference once, with the first call that shows it."""
    places: dict[tuple[str, str], list[str]] = {}
    for verdict in verdicts:
        for finding in [("skipped", verdict.skipped)] if verdict.skipped else verdict.differences:
            places.setdefault(finding, []).append(f"{verdict.cassette} call {verdict.call}")
    for (change, what), calls in sorted(places.items()):
        click.echo(visible(f"{change:<8} {what}  ({calls[0]}{f' and {len(calls) - 1} more' * (len(calls) > 1)})"))
