"""Changes to pytest's reports."""

import os
from collections.abc import Iterable

import pytest

from fake_claude.state import State

_SHORTEST_END, _LONGEST_END = 4, 120


def message(errors: list[str]) -> str:
    return "\n\n".join(f"fake_claude: {error}" for error in dict.fromkeys(errors))


def add_errors(report: pytest.TestReport | pytest.CollectReport, errors: list[str]) -> None:
    """The fake's error is the cause, so it comes first, whatever the code under test made of it."""
    if errors:
        consequence = f"\n\nAfter that:\n{report.longrepr}" if report.failed else ""
        report.outcome, report.longrepr = "failed", message(errors) + consequence
        report.__dict__.pop("wasxfail", None)


def mask_secrets(report: pytest.TestReport, patterns: list[str], states: Iterable[State]) -> None:
    from fake_claude.secrets import REDACTED, Secrets

    secrets = Secrets(os.environ, patterns)
    for entry in (entry for state in states for entry in state.entries()):
        secrets.learn(entry.get("env", {}))
    masked = secrets.hide(text := report.longreprtext)
    for value in secrets.values:  # pytest shortens long strings to their two ends
        for size in range(min(len(value) - 1, _LONGEST_END), _SHORTEST_END - 1, -1):
            masked = masked.replace(f"{value[:size]}...", f"{REDACTED}...").replace(
                f"...{value[-size:]}", f"...{REDACTED}"
            )
    if masked != text:
        report.longrepr = masked
