"""`claude_snapshot`: a syrupy snapshot that survives re-recording."""

import os
import re
from typing import Any

import pytest

from fake_claude.loose import Loose
from fake_claude.masks import Masks

_VARYING_KEY = re.compile(
    r"raw|(?:\w+_)?(?:session_id|uuids?|cost_usd|ms)|usage|modelUsage|model_usage\w*|timestamp|written_at|resets_at"
    r"|costUSD|costUsd|durationMs|sessionId|pid|messaging_socket_path"
)
_API_ID = re.compile(r"\b(toolu|msg|req)_(?=\w*\d)\w{6,}")


def stable_snapshot(request: pytest.FixtureRequest) -> Any:
    try:
        snapshot = request.getfixturevalue("snapshot")
    except pytest.FixtureLookupError:
        pytest.fail("claude_snapshot needs syrupy. Install it with: pip install 'claude-lib[test]'", pytrace=False)
    base = request.getfixturevalue("tmp_path_factory").getbasetemp()
    folders = {"project": str(request.config.rootpath), "pytest-tmp": str(base)}
    loose = Loose(request.config.getini("claude_ignore"))

    def stabilise(*, data: Any, path: Any) -> Any:
        key = path[-1][0] if path else None
        if data is not None and isinstance(key, str) and _VARYING_KEY.fullmatch(key):
            return f"<{key}>"
        if isinstance(data, str | os.PathLike):
            masks = Masks(os.getcwd(), os.environ, folders, request.config.getini("claude_redact"))
            return _API_ID.sub(r"<\1>", loose.blur(masks.hide(os.fsdecode(data))))
        return data

    return snapshot.with_defaults(matcher=stabilise)
