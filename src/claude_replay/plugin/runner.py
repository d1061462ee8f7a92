"""Follows pytest's run: opens a scope for each test, wide fixture and import, and fails what missed."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.runner import runtestprotocol  # pytest has no public way to run a test twice

from claude_replay.plugin import disk, names, reports
from claude_replay.plugin.options import Options, marker_settings
from claude_replay.plugin.scope_maker import ScopeMaker
from claude_replay.plugin.scopes import Note, Record, Replay, Scope
from claude_replay.plugin.summary import NOTES
from claude_replay.plugin.switchboard import Switchboard
from claude_replay.plugin.wide_fixtures import WideFixtures, uses

if TYPE_CHECKING:
    from claude_replay.plugin.fakes import FakeFactory

_IMPORT = "@import"
_STALE = ("missed", "with unused calls")


class Runner:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._options = config, Options(config)
        self._board = Switchboard()
        config.add_cleanup(self._board.close)
        self._maker = ScopeMaker(config, self._options, self._board)
        self._test: Scope | None = None
        self._factory: FakeFactory | None = None
        self._notes: list[Note] = []
        self._fixtures = WideFixtures(config.rootpath, self._maker, self._board, self._notes)
        self._passed: bool | None = None  # None until the test's body has run
        self._on_trial = False  # replaying under --claude-record, where a miss only means another run
        self._live = self._options.mode == "rerecord"
        self._outermost = self._open_import(config.rootpath / "conftest.py") if self._options.mode else None
        if self._options.prune:
            from claude_replay.plugin.prune import Pruner

            config.pluginmanager.register(Pruner(config, self._maker, self._options, self._notes))

    def pytest_configure(self, config: pytest.Config) -> None:
        if base := config.getoption("basetemp", None):
            self._maker.folders["pytest-tmp"] = os.path.realpath(base)
            self._board.trap.add_temp_folder(base)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """Workers must not inherit our launcher, which they would take for the real CLI."""
        self._board.remove(self._outermost)

    def fake_factory(self, item: pytest.Item) -> "FakeFactory":
        from claude_replay.plugin.fakes import FakeFactory

        self._test = test = self._test or self._open_test(item, {})
        self._factory = FakeFactory(self._board, test, item.path.parent, self._options.in_process)
        return self._factory

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        if not (self._options.mode and isinstance(collector, pytest.Module)):
            return (yield)
        scope = self._open_import(collector.path)
        try:
            report = yield
        finally:
            self._board.remove(scope)
        reports.add_errors(report, scope.new_errors())
        self._notes += scope.close(report.passed)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        self._begin(item)
        if self._options.mode != "record" or not isinstance(self._test, Replay):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        outcome = self._run_recording(item, nextitem, self._test)
        for report in outcome:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._fixtures.watched or (self._test and self._may_have_news(report, self._test)):
            with disk.real_disk():
                self._review(item, report)
        if report.when == "call" or not report.passed:
            self._passed = report.passed and self._passed is not False
        if report.when == "teardown":
            self._end(report)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, object, object]:
        if fixturedef.scope == "function" or not (self._options.mode or self._test):
            return (yield)
        may_record = self._options.mode == "record" and not uses(request._pyfuncitem, "fake_claude")
        return (yield from self._fixtures.set_up(fixturedef, request, live=self._live, live_if_new=may_record))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None, None, None]:
        self._board.refresh()
        if self._test:  # the run was interrupted
            self._notes += self._test.close(False)
        if scope := self._outermost:
            if errors := scope.new_errors():
                self._notes.append(["error", reports.message(errors)])
            # With no calls its cassette stays: this run may have loaded fewer conftest files.
            self._notes += scope.close(not errors and scope.has_calls())
        getattr(self._config, "workeroutput", {})[NOTES] = self._notes
        self._config.pluginmanager.get_plugin("claude-summary").add(self._notes)  # type: ignore[union-attr]
        yield

    def _begin(self, item: pytest.Item) -> None:
        markers = list(item.iter_markers())
        self._passed, marked = None, marker_settings(item, markers)
        if any(marker.name == "no_claude_replay" for marker in markers):
            self._board.push(None)
        elif self._options.mode or marked is not None or uses(item, "fake_claude"):
            self._test = self._open_test(item, marked or {})

    def _may_have_news(self, report: pytest.TestReport, test: Scope) -> bool:
        """Most tests never call the CLI, and must not be slowed. An error in a set-up shows in the next report."""
        if not report.passed or isinstance(test, Record) or disk.is_faked():
            return True
        return report.when != "setup" and test.has_calls()

    def _review(self, item: pytest.Item, report: pytest.TestReport) -> None:
        scopes = [*self._fixtures.watched, *filter(None, [self._test])]
        self._fixtures.watched.clear()
        reports.add_errors(report, [error for scope in scopes for error in scope.new_errors()])
        if not report.failed:
            return
        reports.mask_secrets(report, self._options.redact, self._test.states() if self._test else ())
        if isinstance(self._test, Record):
            self._fixtures.spoil(item)
        elif self._on_trial and report.when == "call" and isinstance(self._test, Replay) and self._test.missed:
            report.outcome = "passed"  # a subtest's report is logged at once, and cannot be discarded with the rest

    def _end(self, report: pytest.TestReport) -> None:
        scopes = None, self._test, *(self._factory.scopes if self._factory else ())
        # Under --claude-replay the next test is about to take over, and until then one cassette is as safe as another.
        self._board.remove(*scopes, refresh=self._options.mode != "replay" or bool(self._factory) or not self._test)
        self._notes += self._test.close(bool(self._passed)) if self._test else []
        self._test = self._factory = None
        if self._notes:
            setattr(report, NOTES, self._notes[:])
            self._notes.clear()

    def _run_recording(self, item: Any, nextitem: pytest.Item | None, test: Scope) -> list[pytest.TestReport]:
        """Replay first. Wide fixtures stay up until it is known whether the test must run again."""
        self._on_trial = not uses(item, "fake_claude")
        outcome = runtestprotocol(item, log=False, nextitem=item.parent if self._on_trial else nextitem)
        if not self._on_trial:
            return outcome
        self._on_trial = False
        notes = [note for report in outcome for note in getattr(report, NOTES, ())]
        is_stale = any(kind in _STALE and text.startswith(test.settings["cassette"]) for kind, text in notes)
        if not (is_stale or self._fixtures.missed_for(item)):
            rest = pytest.CallInfo.from_call(lambda: item.session._setupstate.teardown_exact(nextitem), "teardown")
            if not self._fixtures.missed_for(item):
                failure = item.ihook.pytest_runtest_makereport(item=item, call=rest) if rest.excinfo else None
                return [*outcome[:-1], failure or outcome[-1]]
        return self._run_live(item, nextitem, notes)

    def _run_live(self, item: Any, nextitem: pytest.Item | None, notes: list[Note]) -> list[pytest.TestReport]:
        """With fresh fixtures, the wide ones too if they replayed: a live turn cannot follow a replayed one."""
        self._fixtures.discard_replayed(item)
        self._notes[:] = [note for note in notes + self._notes if note[0] not in (*_STALE, "replayed")]
        item._report_sections.clear()
        item.user_properties.clear()
        if item.__dict__.pop("_instance", None) is not None:
            item._obj = None  # a method is bound to a new instance of its class
        self._live = True
        try:
            self._begin(item)
            return runtestprotocol(item, log=False, nextitem=nextitem)
        finally:
            self._live = False

    def _open_test(self, item: pytest.Item, marked: dict[str, Any]) -> Scope:
        fakes = uses(item, "fake_claude")
        remedy = self._maker.remedy("--claude-record", item.path, item.nodeid)
        remedy = "This test uses the fixture, so call fake_claude(...) before the CLI." if fakes else remedy
        live = self._live and not fakes
        scope = self._maker.make(item.path, names.qualified_name(item), live=live, remedy=remedy, marked=marked)
        self._board.push(scope)
        self._board.use_home(None if uses(item, "fs") else f"{scope.settings['state']}-home")
        return scope

    def _open_import(self, source: Path) -> Scope:
        """An import cannot be run twice, so --claude-record records it only if it has no cassette."""
        is_new = self._options.mode == "record" and not os.path.exists(self._maker.cassette(source, _IMPORT))
        remedy = self._maker.remedy("--claude-rerecord", source.parent if source.name == "conftest.py" else source)
        scope = self._maker.make(source, _IMPORT, live=self._live or is_new, remedy=remedy)
        self._board.push(scope)
        return scope
