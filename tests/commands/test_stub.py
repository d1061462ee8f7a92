import json
from pathlib import Path

import pinned
import pytest
from helpers import needs_real_cli, needs_sh, run, tool

pytestmark = [pytest.mark.usefixtures("work"), needs_real_cli]


def stub(steps, *command, **options):
    Path("../script.json").write_text(json.dumps(steps))
    return run(
        "claude-record",
        "stub",
        "../script.json",
        "--requests=../sent.jsonl",
        "--cli",
        pinned.CLI,
        "--",
        *command,
        **options,
    )


@needs_sh
def test_a_projects_hook_runs_and_the_model_hears_of_it(work):
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo not on my watch >&2; exit 2"}]}
    Path(".claude").mkdir()
    Path(".claude/settings.json").write_text(json.dumps({"hooks": {"PreToolUse": [hook]}}))
    command = "claude -p hi --allowedTools Bash && grep -c 'not on my watch' ../sent.jsonl"
    done = stub([tool("Bash", command="touch ran"), {"text": "Blocked."}], "sh", "-c", command)
    assert done.stdout == b"Blocked.\n1\n"
    assert len([json.loads(line)["messages"] for line in Path("../sent.jsonl").read_text().splitlines()]) == 2
    assert [path.name for path in work.iterdir()] == [".claude"]


def test_the_users_account_is_not_reached(real):
    account = real({"text": "paid for"})
    assert stub([{"text": "scripted"}], "claude", "-p", "hi").stdout == b"scripted\n"
    assert account.requests == []


@needs_sh
def test_a_script_that_loops_fails_the_command():
    done = stub([tool("Glob", pattern="*")], "sh", "-c", "claude -p hi; true")
    assert done.returncode == 96
    assert b"the stub script loops" in done.stderr


def test_the_exit_code_is_the_commands():
    assert stub([{"status": 429}], "claude", "-p", "hi").returncode == 1
