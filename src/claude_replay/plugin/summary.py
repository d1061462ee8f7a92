"""The counts at the end of a run. They travel on the reports, and so arrive from xdist's workers too."""

from collections import defaultdict
from typing import Any

import pytest

NOTES = "claude_notes"  # a report's attribute, and a key in a worker's output: a list of [kind, text]
_COUNTED = ("replayed", "recorded", "missed", "not saved", "with unused calls", "pruned")
_LISTED = ("not saved", "with unused calls", "pruned", "warning")


class Summary:
    def __init__(self) -> None:
        self._notes: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, notes: list[list[str]]) -> None:
        for kind, text in notes:
            self._notes[kind].append(text)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.add(getattr(report, NOTES, []))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.add(getattr(node, "workeroutput", {}).get(NOTES, []))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._notes.get("error") and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        notes = {kind: list(dict.fromkeys(texts)) for kind, texts in self._notes.items()}
        if not notes:
            return
        terminalreporter.section("claude cassettes")
        for kind in (*_LISTED, "error"):
            for text in notes.get(kind, ()):
                terminalreporter.line(f"{kind}: {text}")
        terminalreporter.line(", ".join(f"{len(notes[kind])} {kind}" for kind in _COUNTED if kind in notes))
        if "not saved" in notes:
            terminalreporter.line("Next: fix the failures above, then run pytest --claude-record")
        elif notes.keys() & {"missed", "with unused calls"}:
            terminalreporter.line("Next: pytest --claude-record")
        elif "recorded" in notes:
            terminalreporter.line("Next: review and commit the cassettes, then run pytest --claude-replay")
