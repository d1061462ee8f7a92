"""Stands tokens in for local folders and secrets, and turns the folder tokens back into this machine's paths."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from fake_claude import jsontext
from fake_claude.cassette import drives
from fake_claude.cassette.secrets import Secrets
from fake_claude.cassette.spans import Span, apply, merge
from fake_claude.cli.invocation import Invocation
from fake_claude.console import system

_OPEN = "<claude:"
_ESCAPED_OPEN = "<claude:!"  # keeps text that only looks like a token from being restored as one
_TOKEN = re.compile(rb"<claude:(?:!|([a-z-]+)>)")


def temp_folder(env: Mapping[str, str]) -> str:
    return _normal(next(filter(None, map(env.get, system.TEMP_VARIABLES)), "/tmp"))


def home_folder(env: Mapping[str, str]) -> str:
    return _normal(env.get(system.HOME) or os.path.expanduser("~"))


def _normal(path: str) -> str:
    """An imported call may be from another system, and its path keeps that system's separators."""
    normal = os.path.normpath(path)
    return normal.replace(os.sep, "/") if path.startswith("/") else normal


class Masks:
    """Restoring is cheap. What only hiding needs is worked out when it is first asked for."""

    keeps_spelling = False  # whether a hidden path says how it was spelled, which matching must not depend on

    def __init__(
        self, cwd: str, env: Mapping[str, str], folders: Mapping[str, str], patterns: Iterable[str] = ()
    ) -> None:
        temp, home = temp_folder(env), home_folder(env)
        self._paths = {
            "cwd": cwd,
            **folders,
            "home": home,
            "tmp": temp,
            "cwd-slug": _slug(cwd),
            "home-slug": _slug(home),
        }
        self._restorations = {"project": cwd, "pytest-tmp": temp, **dict.fromkeys(drives.SPELLINGS, ""), **self._paths}
        self._is_on_windows = drives.is_windows_path(cwd)
        self._env, self._patterns = env, patterns

    @classmethod
    def of(cls, invocation: Invocation) -> "Masks":
        return cls(invocation.cwd, invocation.env, invocation.settings.folders, invocation.settings.redact)

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self._env, self._patterns)

    @cached_property
    def _tokens(self) -> dict[str, str]:
        tokens = {_OPEN: _ESCAPED_OPEN}
        for name, path in self._paths.items():
            if name == "cwd" or path != "/tmp":  # which says nothing about the machine, and answers mention
                _add_token(tokens, name, path)
        return tokens

    def alias(self, name: str, path: str) -> None:
        """Mask one more folder with an existing token."""
        _add_token(self._tokens, name, path)
        _add_token(self._tokens, f"{name}-slug", _slug(path))
        vars(self).pop("_drives", None)

    @cached_property
    def _drives(self) -> drives.Drives:
        return drives.Drives({path: token for path, token in self._tokens.items() if drives.is_windows_path(path)})

    @cached_property
    def short_folders(self) -> list[str]:
        """The folders right under the root, such as `/app`. Other things are spelled like them, such as routes."""
        return [path for path in self._tokens if path.startswith("/") and path.count("/") == 1]

    @property
    def has_short_folder(self) -> bool:
        return bool(self.short_folders)

    def align(self, recorded: str) -> str:
        """Recorded text, fit to be compared with hidden text: a recording keeps what is only spelled like a folder."""
        if not any(folder in recorded for folder in self.short_folders):
            return recorded
        spans = self._spelled_like_paths(recorded)
        return apply(recorded, (span for span in spans if recorded[span[0]] == "/"))

    def hide_paths(self, text: str) -> str:
        """`text` with tokens for this machine's folders."""
        return apply(text, self._path_spans(text))

    def hide(self, text: str) -> str:
        """`text` with tokens for this machine's folders, and without its secrets."""
        return apply(text, self.spans(text))

    def spans(self, text: str) -> list[Span]:
        """What `hide` replaces, in order."""
        return merge([*self.secrets.spans(text), *self._path_spans(text)])

    def restore(self, line: bytes) -> bytes:
        """A line of JSON with this machine's folders in place of the tokens."""
        return _TOKEN.sub(self._restored, drives.restore(line, self._restorations) if self._is_on_windows else line)

    def _restored(self, token: re.Match[bytes]) -> bytes:
        if token[1] is None:
            return _OPEN.encode()
        path = self._restorations.get(token[1].decode())
        return token[0] if path is None else jsontext.escape(path)

    def _path_spans(self, text: str) -> Iterator[Span]:
        """A recording narrows this down to true paths."""
        return self._spelled_like_paths(text)

    def _spelled_like_paths(self, text: str) -> Iterator[Span]:
        spans = self._literal_spans(text)
        return iter(merge([*self._drives.spans(text, self.keeps_spelling), *spans])) if self._is_on_windows else spans

    def _literal_spans(self, text: str) -> Iterator[Span]:
        if present := [literal for literal in self._tokens if literal in text and not drives.is_windows_path(literal)]:
            pattern = "|".join(_bounded(literal) for literal in sorted(present, key=len, reverse=True))
            for found in re.finditer(pattern, text):
                yield found.start(), found.end(), self._tokens[found[0]]


def _add_token(tokens: dict[str, str], name: str, path: str) -> None:
    for spelling in (path, os.path.realpath(path)) if os.path.isabs(path) else (path,):
        if len(spelling.removesuffix(":\\")) > 1:
            tokens.setdefault(spelling, f"{_OPEN}{name}>")


def _slug(path: str) -> str:
    """The name under which the CLI files a folder's transcripts."""
    return re.sub("[^A-Za-z0-9]", "-", path)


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
