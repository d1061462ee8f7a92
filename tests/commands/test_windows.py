"""A user's command on Windows, where `npm` and its like are batch files."""

import json
import os
import sys
from pathlib import Path

import pytest
from helpers import WINDOWS, npm_install, run

pytestmark = [pytest.mark.skipif(not WINDOWS, reason="only for Windows"), pytest.mark.usefixtures("work")]

SUCCESS = {"FAKE_CLAUDE_SCENARIO": "success"}
COMMANDS = [["run"], ["probe", "--only=thinking"]]


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """A folder on PATH with `app.cmd`, which saves its arguments and calls the CLI."""
    (folder := tmp_path / "my tools (x86)").mkdir()
    (folder / "app.py").write_text("import json, sys; json.dump(sys.argv[1:], open('arguments', 'w'))")
    (folder / "app.cmd").write_text(f'@"{sys.executable}" "%~dp0app.py" %*\n@claude -p hi\n')
    monkeypatch.setenv("PATH", f"{folder};{os.environ['PATH']}")
    return folder


@pytest.mark.parametrize("command", COMMANDS, ids=["run", "probe"])
def test_a_batch_file_gets_its_arguments(tools, command):
    arguments = ["test", "--grep=two words", "", "C:\\a b\\", "a,b;c"]
    done = run("claude-record", *command, "--", "app", *arguments, env=SUCCESS)
    assert done.returncode == 0, done.stderr
    assert json.loads(Path("arguments").read_text()) == arguments


@pytest.mark.parametrize("text", ["a&echo>hit", 'a" & echo x>hit', "%PATH%", "a\nb"])
def test_text_that_cmd_would_act_on_is_refused(tools, text):
    done = run("claude-record", "run", "--", "app", text, env=SUCCESS)
    assert done.returncode == 96
    assert b"cmd.exe would act on" in done.stderr
    assert os.listdir() == []


def test_a_command_that_npm_installed_takes_any_text(tools):
    text = 'a" & echo x>hit & "%PATH% * ~'
    Path(npm_install(tools, "print(json.dumps(sys.argv[1:]))")).rename(tools / "vitest.cmd")
    assert json.loads(run("claude-record", "run", "--", "vitest", text).stdout) == [text]


def test_a_findings_command_can_be_pasted():
    Path("my app.py").write_text("import os; os.system('claude -p hi')")
    done = run("claude-record", "probe", "--json", "--only=rate_limit", "--", sys.executable, "my app.py")
    [row] = json.loads(done.stdout)["scenarios"]
    Path("repeat.cmd").write_text("@" + row["repeat"])
    assert row["findings"][0] in run("cmd", "/c", "repeat.cmd").stdout.decode()


def test_a_prompt_is_not_expanded_as_a_file_name_or_a_variable():
    Path("a.py").touch()
    for prompt in ("*.py", "%PATH%", "~"):
        code = "import sys; print(sys.argv[1])"
        assert run("claude-record", "run", "--", sys.executable, "-c", code, prompt).stdout.decode().strip() == prompt
