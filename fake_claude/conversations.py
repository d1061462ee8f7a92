"""Which conversation a call belongs to: `--session-id`, `--resume`, `--continue` and `--fork-session`."""

from __future__ import annotations

from fake_claude.actions import Refusal
from fake_claude.rules import is_uuid

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fake_claude.actions import Json
    from fake_claude.call import Call

_OWN_PREFIX = "fa4ec1a0-0000-4000-8000-"
_USAGE = (
    "Error: --resume requires a valid session ID or session title when used with --print. "
    "Usage: claude -p --resume <session-id|title>"
)


class NotFound(Refusal):
    """In stream-json the CLI also prints a result for this refusal."""


class Conversation:
    def __init__(self, call: Call) -> None:
        self._call = call
        options = call.options
        earlier = self._resumed() if "resume" in options else self._continued() if "continue" in options else None
        self.cost: float = earlier["cost"] if earlier else 0
        self.id: str = earlier["id"] if earlier and "fork_session" not in options else self._new_id(earlier)

    def save(self) -> None:
        call = self._call
        if "no_session_persistence" not in call.options:
            call.state.put(f"conversation-{self.id.lower()}", {"id": self.id, "cost": self.cost})
            call.state.put(_key("latest", call.cwd), self.id)
            if title := call.options.get("name"):
                call.state.put(_key("title", title), self.id)

    def _load(self, id: str) -> Json | None:
        saved: Json | None = self._call.state.get(f"conversation-{id.lower()}")
        return saved or ({"id": id, "cost": 0} if id in self._call.settings.get("sessions", ()) else None)

    def _resumed(self) -> Json:
        wanted, settings = self._call.options["resume"], self._call.settings
        if wanted is True or not wanted:
            raise NotFound(_USAGE)
        if wanted in settings.get("sessions", ()) and not is_uuid(wanted):
            return {"id": wanted, "cost": 0}
        id = wanted if is_uuid(wanted) else self._call.state.get(_key("title", wanted))
        if not id:
            raise NotFound(f'{_USAGE}. Provided value "{wanted}" is not a UUID and does not match any session title.')
        if earlier := self._load(id):
            return earlier
        if id.startswith(_OWN_PREFIX) and "state" not in settings:  # with no memory, trust ids that look like ours
            return {"id": id, "cost": 0}
        raise NotFound(f"No conversation found with session ID: {id}")

    def _continued(self) -> Json | None:
        latest = self._call.state.get(_key("latest", self._call.cwd))
        return self._load(latest) if latest else None

    def _new_id(self, earlier: Json | None) -> str:
        if chosen := self._call.options.get("session_id"):
            if self._load(chosen):
                raise Refusal(f"Error: Session ID {chosen} is already in use.")
            return str(chosen)
        while True:
            id = f"{_OWN_PREFIX}{self._call.state.count('conversations') + 1:012x}"
            if not earlier or id != earlier["id"]:
                return id


def _key(kind: str, text: str) -> str:
    """A short, safe file name for any text."""
    return f"{kind}-{int.from_bytes(text.encode('utf-8', 'surrogatepass')) % (2**127 - 1):x}"
