"""Has replayed output use this run's ids and temporary names where the recording had others."""

from __future__ import annotations

import re

from fake_claude import jsontext
from fake_claude.matching import replayed_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fake_claude.actions import Json
    from fake_claude.cassette import Recording
    from fake_claude.matching import Matcher


class Renames:
    def __init__(self, matcher: Matcher) -> None:
        self.session = ""  # the conversation's id in this run
        self._matcher = matcher
        self._names: dict[str, str] = {}
        self._encoded: dict[bytes, bytes] = {}
        self._pattern: re.Pattern[bytes] | None = None

    def learn(self, recording: Recording, turn: int, message: Json) -> None:
        call = self._matcher.call
        recorded, actual = self._matcher.recorded(recording, turn), self._matcher.actual(turn, call.masks.hide_paths)
        if recorded != actual:
            from fake_claude.loose import name_pairs

            self._names.update(name_pairs(recorded, actual))
        if "--resume" in recorded and isinstance(resumed := call.options.get("resume"), str):
            self._names[recorded["--resume"]] = resumed
        if session := recording.header.get("session"):
            self.session = self._names[session] = self.session or self._names.get(session) or session
            call.state.put(replayed_name(self.session), session)
        old_id, new_id = jsontext.dig(recording.header, "prompt_ids", str(turn)), message.get("uuid")
        if isinstance(old_id, str) and isinstance(new_id, str):
            self._names[old_id] = new_id
        self._compile()

    def apply(self, line: bytes) -> bytes:
        """All at once, so that two names may trade places."""
        return self._pattern.sub(lambda found: self._encoded[found[0]], line) if self._pattern else line

    def _compile(self) -> None:
        self._encoded = {
            jsontext.escape(old): jsontext.escape(new) for old, new in self._names.items() if old and old != new
        }
        names = b"|".join(map(re.escape, self._encoded))
        self._pattern = re.compile(b"(?:%s)(?![\\w-])" % names) if names else None
