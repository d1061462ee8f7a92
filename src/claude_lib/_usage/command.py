"""The `claude-lib` command."""

import json
import unicodedata
from datetime import datetime

import click

from claude_lib._usage.report import Totals, Usage, get_usage
from claude_lib.errors import ConfigError

_HEADINGS = ("calls", "errors", "time", "tokens in", "cache read", "cache write", "tokens out", "cost")


@click.group(epilog="Example: claude-lib usage --since 2026-02-01")
@click.version_option(package_name="claude-lib")
def group() -> None:
    """Reports on the calls that claude_lib has logged."""


def main() -> None:
    """On Windows, click would expand each `*`, `~` and `%NAME%` in the arguments."""
    group(windows_expand_args=False)


@group.command(epilog="Example: claude-lib usage --caller blog --since 2026-02-01")
@click.option("--caller", metavar="NAME", help="Count this caller only.")
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="The first day, as YYYY-MM-DD.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def usage(caller: str | None, since: datetime | None, as_json: bool) -> None:
    """Sum calls, errors, time, tokens and cost by caller and by day."""
    try:
        report = get_usage(caller, since)
    except (ConfigError, OSError) as error:
        raise click.ClickException(str(error)) from None
    if as_json:
        click.echo(json.dumps(report, indent=2))
        return
    nothing = "No logged call matches." if caller or since else "No calls are logged."
    click.echo(_text(report) if report["total"]["calls"] else nothing)
    if report["skipped_lines"]:
        click.echo(f"Damaged lines skipped: {report['skipped_lines']}", err=True)


def _text(report: Usage) -> str:
    sections = [*_section("caller", report["by_caller"]), *_section("day", report["by_day"])]
    table = _table([*sections, _row("total", report["total"])])
    unknown = report["total"]["unknown_cost_calls"]
    return f"{table}\n\nCalls whose cost is unknown: {unknown:,}" if unknown else table


def _section(title: str, groups: dict[str, Totals]) -> list[tuple[str, ...]]:
    heading = (title, *_HEADINGS)
    return [heading, *(_row(name, totals) for name, totals in groups.items()), ("",) * len(heading)]


def _row(name: str, totals: Totals) -> tuple[str, ...]:
    counts = (totals["calls"], totals["errors"])
    tokens = (
        totals["input_tokens"],
        totals["cache_read_tokens"],
        totals["cache_write_tokens"],
        totals["output_tokens"],
    )
    shown, time = name if name.isprintable() else ascii(name), f"{totals['duration_ms'] / 1000:,.1f} s"
    return shown, *map("{:,}".format, counts), time, *map("{:,}".format, tokens), _cost(totals)


def _cost(totals: Totals) -> str:
    known = f"${totals['cost_usd']:,.4f}"
    if not totals["unknown_cost_calls"]:
        return known
    return f"at least {known}" if totals["cost_usd"] else "unknown"


def _table(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *figures in rows:
        cells = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True))
        lines.append("  ".join([name + " " * (widths[0] - _width(name)), *cells]).rstrip())
    return "\n".join(lines)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
