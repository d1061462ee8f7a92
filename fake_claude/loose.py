"""Loose comparison: text that differs only in fresh ids, temporary names, secrets and ignored patterns."""

from __future__ import annotations

import re

from fake_claude import jsontext
from fake_claude.actions import FakeError
from fake_claude.secrets import REDACTED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from fake_claude.matching import Meaning

_FRESH = re.compile(
    r"(?P<uuid>[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
    r"|(?P<temp>(?:<claude:(?:pytest-)?tmp>|(?<![\w.>])/tmp)/(?:pytest-of-[^/\s]+/pytest-\d+/)?(?:popen-gw\d+/)?"
    r"[\w-]+)"
)


class Loose:
    def __init__(self, ignore: Iterable[str]) -> None:
        try:
            self._ignored = [re.compile(pattern) for pattern in ignore]
        except re.error as error:
            raise FakeError(f"the ignore pattern {error.pattern!r} is not valid: {error}") from None

    def blur(self, text: str) -> str:
        for pattern in self._ignored:
            text = pattern.sub("<ignored>", text)
        return _FRESH.sub(lambda found: f"<{found.lastgroup}>", text)

    def blur_all(self, pieces: Meaning) -> Meaning:
        return {name: self.blur(text) for name, text in pieces.items()}

    def fits(self, recorded: str, blurred: str) -> bool:
        """A redacted secret stands for any one word, since this machine's secret may not be recognised as one."""
        first, *others = self.blur(recorded).split(REDACTED)
        if not blurred.startswith(first):
            return False
        position = len(first)
        for number, piece in enumerate(others, 1):
            start = blurred.rfind(piece) if number == len(others) else blurred.find(piece, position + 1)
            if start <= position or len(blurred[position:start].split()) != 1:
                return False
            position = start + len(piece)
        return position == len(blurred)

    def fits_all(self, recorded: Meaning, blurred: Meaning) -> bool:
        return recorded.keys() == blurred.keys() and all(self.fits(recorded[name], blurred[name]) for name in blurred)


def renames(recorded: Meaning, actual: Meaning) -> dict[str, str]:
    """The fresh names in a recording, each with the name that this call has in its place."""
    pairs: dict[str, str] = {}
    for name in recorded.keys() & actual.keys():
        old, new = ([found[0] for found in _FRESH.finditer(side[name])] for side in (recorded, actual))
        if len(old) == len(new):
            pairs.update(zip(old, new, strict=True))
    return {old: new for old, new in pairs.items() if old != new}


def renamer(pairs: dict[str, str]) -> Callable[[bytes], bytes]:
    """Applies all renames to a line at once, so that two names may trade places."""
    encoded = {jsontext.escape(old): jsontext.escape(new) for old, new in pairs.items()}
    pattern = re.compile(b"(?:%s)(?![\\w-])" % b"|".join(map(re.escape, encoded)))
    return lambda line: pattern.sub(lambda found: encoded[found[0]], line)
