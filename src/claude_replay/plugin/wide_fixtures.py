"""Fixtures that serve many tests. Each has a cassette of its own, for its set-up and its teardown."""

import inspect
import os
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from claude_replay.plugin import disk, names, reports
from claude_replay.plugin.scope_maker import ScopeMaker
from claude_replay.plugin.scopes import Note, Replay, Scope
from claude_replay.plugin.switchboard import Switchboard


def uses(item: pytest.Item, fixture: str) -> bool:
    return fixture in getattr(item, "fixturenames", ())


class WideFixtures:
    def __init__(self, root: Path, maker: ScopeMaker, board: Switchboard, notes: list[Note]) -> None:
        self.watched: list[Scope] = []  # those whose errors belong in the next report
        self._root, self._maker, self._board, self._notes = root, maker, board, notes
        self._open: dict[Scope, tuple[Any, Any]] = {}  # with their definition and request
        self._spoiled: set[Scope] = set()  # a test that used them failed
        self._discarded: set[str] = set()  # cassettes that replayed before they were recorded again
        self._missed: set[str] = set()  # by name, those that had missed when they were closed

    def set_up(self, fixture: Any, request: Any, *, live: bool, live_if_new: bool) -> Generator[None, object, object]:
        with disk.real_disk():
            scope = self._make_scope(fixture, request, live, live_if_new)
        self._open[scope] = fixture, request
        self._missed.discard(fixture.argname)
        values: list[object] = []
        fixture.addfinalizer(lambda: self._close(scope, bool(values)))
        self._enter(scope)
        try:
            values.append((yield))
            return values[0]
        finally:
            self._board.remove(scope)
            fixture.addfinalizer(lambda: self._enter(scope))  # finalizers run in reverse: ours enclose its own

    def missed_for(self, item: pytest.Item) -> bool:
        still_open = [fixture.argname for scope, (fixture, _) in self._open.items() if _has_missed(scope)]
        return any(uses(item, name) for name in (*self._missed, *still_open))

    def spoil(self, item: pytest.Item) -> None:
        self._spoiled.update(scope for scope, (fixture, _) in self._open.items() if uses(item, fixture.argname))

    def discard_replayed(self, item: pytest.Item) -> None:
        for scope, (fixture, request) in list(self._open.items()):
            if uses(item, fixture.argname) and isinstance(scope, Replay) and scope.has_calls():
                self._discarded.add(scope.settings["cassette"])
                with suppress(Exception, pytest.fail.Exception, BaseExceptionGroup):  # its teardown may miss too
                    fixture.finish(request)
        self.watched.clear()

    def _enter(self, scope: Scope) -> None:
        self.watched.append(scope)
        self._board.push(scope)

    def _close(self, scope: Scope, was_set_up: bool) -> None:
        self._board.remove(scope)
        self.watched[:] = [other for other in self.watched if other is not scope]
        errors, (fixture, _) = scope.new_errors(), self._open.pop(scope)
        if _has_missed(scope):
            self._missed.add(fixture.argname)
        notes = scope.close(was_set_up and not errors and scope not in self._spoiled)
        if ["recorded", path := scope.settings["cassette"]] in notes and path in self._discarded:
            notes.append(["warning", f"{path} is new, so tests that use its answers may need --claude-record again"])
        self._notes += notes
        if errors:
            pytest.fail(reports.message(errors), pytrace=False)

    def _make_scope(self, fixture: Any, request: Any, live: bool, live_if_new: bool) -> Scope:
        node, test = request.node, request._pyfuncitem
        owner = f"{names.qualified_name(node)}." if isinstance(node, pytest.Class) else ""
        name = f"@{owner}{fixture.argname}" + _case(fixture.argname, test)
        source = node.path if fixture.scope in ("module", "class") else self._source_of(fixture)
        live = live or (live_if_new and not os.path.exists(self._maker.cassette(source, name)))
        remedy = self._maker.remedy("--claude-record", test.path, test.nodeid)
        return self._maker.make(source, name, live=live, remedy=remedy)

    def _source_of(self, fixture: Any) -> Path:
        path = Path(getattr(inspect.unwrap(fixture.func), "__globals__", {}).get("__file__") or "/")
        is_the_projects = path.is_relative_to(self._root) and "site-packages" not in path.parts
        return path if is_the_projects else self._root / "conftest.py"


def _case(name: str, test: Any) -> str:
    """Which parameters a fixture has, and those that it depends on."""
    needed, definitions = [name], test._fixtureinfo.name2fixturedefs
    for each in needed:
        needed += [other for one in definitions.get(each, ()) for other in one.argnames if other not in needed]
    indices = getattr(getattr(test, "callspec", None), "indices", {})
    chosen = [str(indices[each]) for each in needed if each in indices]
    return f"[{'-'.join(chosen)}]" if chosen else ""


def _has_missed(scope: Scope) -> bool:
    return isinstance(scope, Replay) and scope.missed
