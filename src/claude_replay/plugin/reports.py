"""Changes to pytest's reports."""

import os

import pytest


def message(errors: list[str]) -> str:
    return "\n\n".join(f"fake_claude: {error}" for error in dict.fromkeys(errors))


def add_errors(report: pytest.TestReport | pytest.CollectReport, errors: list[str]) -> None:
    """The fake's error is the cause, so it comes first, whatever the code under test made of it."""
    if errors:
        consequence = f"\n\nAfter that:\n{report.longrepr}" if report.failed else ""
        report.outcome, report.longrepr = "failed", message(errors) + consequence
        report.__dict__.pop("wasxfail", None)


def mask_secrets(report: pytest.TestReport, patterns: list[str]) -> None:
    from fake_claude.secrets import Secrets

    text = report.longreprtext
    if (masked := Secrets(os.environ, patterns).hide(text)) != text:
        report.longrepr = masked
