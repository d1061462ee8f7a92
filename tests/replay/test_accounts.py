import pytest

from claude_replay import system
from claude_replay.stub import accounts
from fake_claude.errors import FakeError


def test_an_older_cli_is_not_started_where_managed_settings_hold_a_key(work, monkeypatch):
    (work / "managed-settings.json").write_text('{"apiKeyHelper": "get-key"}')
    monkeypatch.setattr(system, "MANAGED_SETTINGS_FOLDERS", [str(work)])
    with pytest.raises(FakeError, match=r"apiKeyHelper in .*managed-settings\.json"):
        accounts.check("no-such-cli", {}, str(work), {})
