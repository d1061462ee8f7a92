"""Stands tokens in for local folders and secrets, and turns the folder tokens back into this machine's paths."""

from __future__ import annotations

import os
import re

from fake_claude import jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping

    from fake_claude.secrets import Secrets

    Span = tuple[int, int, str]

_OPEN = "<claude:"
_ESCAPED_OPEN = "<claude:!"  # keeps text that only looks like a token from being restored as one
_SLUG_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789")


def temp_folder(env: Mapping[str, str]) -> str:
    return os.path.normpath(env.get("TMPDIR") or "/tmp")


class Masks:
    def __init__(
        self, cwd: str, env: Mapping[str, str], folders: Mapping[str, str], patterns: Iterable[str] = ()
    ) -> None:
        temp, home = temp_folder(env), os.path.normpath(env.get("HOME") or os.path.expanduser("~"))
        self._paths = {"cwd": cwd, **folders, "home": home, "tmp": temp}
        for name in ("cwd", "home"):
            self._paths[f"{name}-slug"] = _slug(self._paths[name])
        self._tokens: dict[str, str] = {_OPEN: _ESCAPED_OPEN}
        for name, path in self._paths.items():
            if name == "cwd" or path != "/tmp":  # which says nothing about the machine, and answers mention
                self._add(name, path)
        fallbacks = {"project": cwd, "pytest-tmp": temp}
        self._restorations = [
            (f"{_OPEN}{name}>".encode(), jsontext.escape(path)) for name, path in {**fallbacks, **self._paths}.items()
        ]
        self._env, self._patterns = env, patterns
        self._secrets: Secrets | None = None

    @property
    def secrets(self) -> Secrets:
        if self._secrets is None:
            from fake_claude.secrets import Secrets

            self._secrets = Secrets(self._env, self._patterns)
        return self._secrets

    def alias(self, name: str, path: str) -> None:
        """Mask one more folder with an existing token."""
        self._add(name, path)
        self._add(f"{name}-slug", _slug(path))

    def hide_paths(self, text: str) -> str:
        return apply(text, self._path_spans(text))

    def hide(self, text: str) -> str:
        return apply(text, self.spans(text))

    def spans(self, text: str) -> list[Span]:
        """What `hide` replaces, in order."""
        return merge([*self.secrets.spans(text), *self._path_spans(text)])

    def restore(self, line: bytes) -> bytes:
        """A line of JSON with this machine's folders in place of the tokens."""
        if b"<claude:" not in line:
            return line
        for token, path in self._restorations:
            line = line.replace(token, path)
        return line.replace(_ESCAPED_OPEN.encode(), _OPEN.encode())

    def _add(self, name: str, path: str) -> None:
        for spelling in (path, os.path.realpath(path)) if path.startswith("/") else (path,):
            if len(spelling) > 1:
                self._tokens.setdefault(spelling, f"{_OPEN}{name}>")

    def _path_spans(self, text: str) -> Iterator[Span]:
        if present := [literal for literal in self._tokens if literal in text]:
            pattern = "|".join(_bounded(literal) for literal in sorted(present, key=len, reverse=True))
            for found in re.finditer(pattern, text):
                yield found.start(), found.end(), self._tokens[found[0]]


def apply(text: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, end, token in spans:
        pieces += [text[position:start], token]
        position = end
    return "".join([*pieces, text[position:]]) if pieces else text


def merge(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that overlap joined into the first."""
    merged: list[Span] = []
    for start, end, token in sorted(spans, key=lambda span: (span[0], -span[1])):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, token))
    return merged


def _slug(path: str) -> str:
    """The name under which the CLI files a folder's transcripts."""
    return "".join(character if character in _SLUG_CHARACTERS else "-" for character in path)


def _bounded(literal: str) -> str:
    """A pattern for a whole folder name, so that `/app` is found in neither `/apple` nor `example.com/app`."""
    escaped = re.escape(literal)
    if literal == _OPEN:
        return escaped
    if literal.startswith("/"):
        after_escape = rf"(?<=\\[nrt]{escaped})"  # in JSON that sits inside a string
        return rf"{escaped}(?:(?<![A-Za-z0-9_.~]{escaped})|{after_escape})(?![A-Za-z0-9_-]|\.[A-Za-z0-9])"
    before = "(?<=/)" if literal.count("-") == 1 else "(?<![A-Za-z0-9-])"  # `-root` could be a flag
    return f"{before}{escaped}(?![A-Za-z0-9])"
