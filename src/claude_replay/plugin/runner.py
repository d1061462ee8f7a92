"""Follows pytest's run: opens a scope for each test, wide fixture and import, and fails what missed."""

import inspect
import os
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.runner import runtestprotocol  # pytest has no public way to run a test twice

from claude_replay.plugin import disk, names
from claude_replay.plugin.options import Options, marker_settings
from claude_replay.plugin.scope_maker import ScopeMaker
from claude_replay.plugin.scopes import Note, Record, Replay, Scope
from claude_replay.plugin.summary import NOTES
from claude_replay.plugin.switchboard import Switchboard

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
        self._fixtures: dict[Scope, tuple[Any, Any]] = {}  # those that are set up, with their definition and request
        self._watched: list[Scope] = []  # fixtures whose errors belong in the next report
        self._notes: list[Note] = []
        self._passed = True
        self._live = self._options.mode == "rerecord"
        self._outermost = self._open_import(config.rootpath / "conftest.py", "") if self._options.mode else None
        if self._options.prune:
            from claude_replay.plugin.prune import Pruner

            config.pluginmanager.register(Pruner(config, self._maker, self._options, self._notes))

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
        scope = self._open_import(collector.path, collector.nodeid)
        try:
            report = yield
        finally:
            self._board.remove(scope)
        _add_errors(report, scope.new_errors())
        self._notes += scope.close(report.passed)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        self._begin(item)
        if self._options.mode != "record" or not isinstance(self._test, Replay):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        is_stale = any(kind in _STALE for report in reports for kind, _ in getattr(report, NOTES, ()))
        if is_stale or any(isinstance(scope, Replay) and scope.missed for scope in self._fixtures_of(item)):
            reports = self._run_live(item, nextitem, reports)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._test or self._watched:
            with disk.real_disk():
                self._review(report)
        if report.when == "teardown":
            self._end(report)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, object, object]:
        """A fixture that serves many tests has a cassette of its own, for its set-up and its teardown."""
        if fixturedef.scope == "function" or not (self._options.mode or self._test):
            return (yield)
        with disk.real_disk():
            scope = self._open_fixture(fixturedef, request)
        succeeded = []

        def enter() -> None:
            self._watched.append(scope)
            self._board.push(scope)

        def close() -> None:
            self._board.remove(scope)
            errors = scope.new_errors()
            del self._fixtures[scope]
            self._notes += scope.close(bool(succeeded) and not errors)
            if errors:
                pytest.fail(_message(errors), pytrace=False)

        fixturedef.addfinalizer(close)  # finalizers run in reverse, so these two enclose the fixture's own
        enter()
        try:
            succeeded.append((yield))
            return succeeded[0]
        finally:
            self._board.remove(scope)
            fixturedef.addfinalizer(enter)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._learn_temp_folder()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None, None, None]:
        if self._test:  # the run was interrupted
            self._notes += self._test.close(False)
        if scope := self._outermost:
            errors = scope.new_errors()
            self._notes += [["error", _message(errors)]] * bool(errors) + scope.close(not errors)
        getattr(self._config, "workeroutput", {})[NOTES] = self._notes
        self._config.pluginmanager.get_plugin("claude-summary").add(self._notes)  # type: ignore[union-attr]
        yield

    def _learn_temp_folder(self) -> None:
        if base := self._config.getoption("basetemp", None):
            self._maker.folders["pytest-tmp"] = os.path.realpath(base)
            self._board.trap.add_temp_folder(base)

    def _begin(self, item: pytest.Item) -> None:
        self._passed, marked = True, marker_settings(item)
        if item.get_closest_marker("no_claude_replay"):
            self._board.push(None)
        elif self._options.mode or marked is not None or _uses(item, "fake_claude"):
            self._test = self._open_test(item, marked or {})

    def _review(self, report: pytest.TestReport) -> None:
        scopes, self._watched = [*self._watched, *filter(None, [self._test])], []
        _add_errors(report, [error for scope in scopes for error in scope.new_errors()])
        self._passed = self._passed and report.passed
        if report.failed:
            _mask_secrets(report, self._options.redact)

    def _end(self, report: pytest.TestReport) -> None:
        self._board.remove(None, self._test, *(self._factory.scopes if self._factory else ()))
        self._notes += self._test.close(self._passed) if self._test else []
        self._test = self._factory = None
        if self._notes:
            setattr(report, NOTES, self._notes[:])
            self._notes.clear()

    def _run_live(self, item: Any, nextitem: pytest.Item | None, first: list[Any]) -> list[pytest.TestReport]:
        """With fresh fixtures, the wide ones too if they replayed: a live turn cannot follow a replayed one."""
        if _uses(item, "fake_claude"):
            return first
        for scope in self._fixtures_of(item):
            if scope in self._fixtures and isinstance(scope, Replay) and scope.has_calls():
                scope.new_errors()
                self._fixtures[scope][0].finish(self._fixtures[scope][1])
        kept = [note for report in first for note in getattr(report, NOTES, ())] + self._notes
        self._notes[:] = [note for note in kept if note[0] not in (*_STALE, "replayed")]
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

    def _fixtures_of(self, item: pytest.Item) -> list[Scope]:
        return [scope for scope, (fixture, _) in self._fixtures.items() if _uses(item, fixture.argname)]

    def _open_test(self, item: pytest.Item, marked: dict[str, Any]) -> Scope:
        if "pytest-tmp" not in self._maker.folders and not self._options.mode:
            self._learn_temp_folder()
        fakes = _uses(item, "fake_claude")
        remedy = self._maker.command("--claude-record", item.nodeid)
        remedy = "nothing: this test uses fake_claude, so call that before the CLI" if fakes else remedy
        live = self._live and not fakes
        scope = self._maker.make(item.path, names.qualified_name(item), live=live, remedy=remedy, marked=marked)
        self._board.push(scope)
        self._board.use_home(None if _uses(item, "fs") else f"{scope.settings['state']}-home")
        return scope

    def _open_fixture(self, fixture: Any, request: Any) -> Scope:
        node = request.node
        name = f"{names.qualified_name(node)}.{fixture.argname}" if isinstance(node, pytest.Class) else fixture.argname
        source = node.path if fixture.scope in ("module", "class") else self._source_of(fixture)
        case = f"[{request.param_index}]" if hasattr(request, "param") else ""
        live = self._live and (self._options.mode == "rerecord" or isinstance(self._test, Record))
        remedy = self._maker.command("--claude-record", request._pyfuncitem.nodeid)
        scope = self._maker.make(source, f"@{name}{case}", live=live, remedy=remedy)
        self._fixtures[scope] = fixture, request
        return scope

    def _source_of(self, fixture: Any) -> Path:
        path = Path(getattr(inspect.getmodule(fixture.func), "__file__", None) or "/")
        is_the_projects = path.is_relative_to(self._config.rootpath) and "site-packages" not in path.parts
        return path if is_the_projects else self._config.rootpath / "conftest.py"

    def _open_import(self, source: Path, nodeid: str) -> Scope:
        """An import cannot be run twice, so --claude-record records it only if it has no cassette."""
        is_new = self._options.mode == "record" and not os.path.exists(self._maker.cassette(source, _IMPORT))
        remedy = self._maker.command("--claude-rerecord", nodeid or ".")
        scope = self._maker.make(source, _IMPORT, live=self._live or is_new, remedy=remedy)
        self._board.push(scope)
        return scope


def _uses(item: pytest.Item, fixture: str) -> bool:
    return fixture in getattr(item, "fixturenames", ())


def _message(errors: list[str]) -> str:
    return "\n\n".join(f"fake_claude: {error}" for error in dict.fromkeys(errors))


def _add_errors(report: pytest.TestReport | pytest.CollectReport, errors: list[str]) -> None:
    """The fake's error is the cause, so it comes first, whatever the code under test made of it."""
    if errors:
        consequence = f"\n\nAfter that:\n{report.longrepr}" if report.failed else ""
        report.outcome, report.longrepr = "failed", _message(errors) + consequence
        report.__dict__.pop("wasxfail", None)


def _mask_secrets(report: pytest.TestReport, patterns: list[str]) -> None:
    from fake_claude.secrets import Secrets

    text = report.longreprtext
    if (masked := Secrets(os.environ, patterns).hide(text)) != text:
        report.longrepr = masked
