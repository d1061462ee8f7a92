import json
import os
from pathlib import Path

import pytest
from helpers import needs_links

from claude_lib import ClaudeError, ConfigError, create_session, execute_one_shot
from claude_lib._runtime.option_checks import _CHECKS
from claude_lib._runtime.settings import Settings
from claude_lib.options import Options


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"timeuot": 5}, TypeError, "unknown option 'timeuot'; did you mean 'timeout'"),
        ({"timeout": "5"}, TypeError, "timeout must be a number"),
        ({"timeout": 0}, ValueError, "timeout must be more than 0"),
        ({"retries": -1}, ValueError, "retries must be 0 or more"),
        ({"extra_args": "--bare"}, TypeError, "extra_args must be a list"),
        ({"tools": ["Bash"]}, TypeError, "builtin_tools takes names"),
        ({"builtin_tools": "Bash"}, TypeError, "builtin_tools must be True, False or a list"),
        ({"builtin_tools": ["Bash(ls)"]}, ValueError, "allowed_tools takes rules"),
        ({"builtin_tools": False, "extra_args": ["--tools", "Bash"]}, ValueError, "give only one"),
        ({"trust_folder": False, "extra_args": ["--setting-sources=project"]}, ValueError, "give only one"),
        ({"isolated": True, "trust_folder": True}, ValueError, "cannot be combined"),
        ({"add_dirs": ["/no/such/folder"]}, FileNotFoundError, "no.such.folder, which is not a folder"),
        ({"env": {"A": 1}}, TypeError, "env must be a dict of strings"),
        ({"prompt": " \n"}, ValueError, "the prompt is empty"),
        ({"prompt": b"hi"}, TypeError, "the prompt must be a string"),
    ],
)
def test_mistakes_are_refused_before_anything_starts(fake_claude, options, error, message):
    fake = fake_claude()
    with pytest.raises(error, match=message):
        execute_one_shot(**{"prompt": "hi", **options}, stream=True)
    assert fake.calls == []


def test_every_option_has_a_check():
    assert _CHECKS.keys() == Options.__annotations__.keys()


def test_options_reach_the_cli_as_text(fake_claude, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    monkeypatch.setenv("GONE", "1")
    fake = fake_claude()
    execute_one_shot(
        "--help", model="--verbose", system_prompt="private\0" * 50_000, allowed_tools=["Bash(git log:*)", "Read"],
        disallowed_tools="Write", permission_mode="plan", max_turns=2, max_budget_usd=0.5, cwd=tmp_path,
        mcp_config={"s": {"command": "x", "env": {"K": "private"}}}, env={"NEW": "1", "GONE": None},
        extra_args=["--effort", "low"],
    )  # fmt: skip
    [call] = fake.calls
    expected = {"model": "--verbose", "allowed_tools": ["Bash(git log:*)", "Read"]}
    expected |= {"permission_mode": "plan", "max_turns": 2, "max_budget_usd": 0.5, "effort": "low"}
    assert expected.items() <= call.options.items()
    assert "Write" in call.options["disallowed_tools"]
    assert call.prompt == "--help"
    assert call.cwd == str(tmp_path)
    assert call.env["NEW"] == "1"
    assert not call.env.keys() & {"CLAUDECODE", "GONE"}
    assert "private" not in str(call.argv)
    assert not Path(call.options["system_prompt_file"]).parent.exists()


@pytest.mark.parametrize("form", [str, Path, lambda path: Path(path).read_text()], ids=["name", "path", "JSON"])
def test_mcp_config_forms(fake_claude, work, tmp_path, form):
    Path("mcp.json").write_text('{"mcpServers": {}}')
    fake = fake_claude()
    execute_one_shot("hi", mcp_config=form("mcp.json"), cwd=tmp_path)
    assert os.path.isabs(fake.calls[0].options["mcp_config"][0])


@pytest.mark.parametrize(
    "options",
    [
        {"cwd": "/no/such/folder"},
        {"model": "a\0b"},
        {"extra_args": ["x" * 2**18]},
        {"env": {"A": "a\0B=b"}},
        {"env": {"A=B": "c"}},
    ],
)
def test_what_cannot_start_is_a_process_error(script, options):
    with pytest.raises(ClaudeError) as raised:
        execute_one_shot("hi", cli_path=script("result()"), **options)
    assert raised.value.error_type == "process_error"
    assert raised.value.reason == "cannot_start"


def test_claude_is_found_on_path(script):
    folder = os.path.dirname(script("result('from PATH')"))
    assert execute_one_shot("hi", env={"PATH": folder})["result"] == "from PATH"


def ping() -> None:
    pass


PROTOCOL = [
    "-p",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
]


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ["--tools=", "--setting-sources=user", "--strict-mcp-config"]),
        ({"trust_folder": True}, ["--tools="]),
        ({"builtin_tools": True, "trust_folder": True}, []),
        ({"isolated": True, "cwd": "."}, ["--tools=", "--setting-sources=", "--strict-mcp-config"]),
        ({"extra_args": ["--setting-sources=project"]}, ["--tools=", "--setting-sources=project"]),
        ({"allowed_tools": "mcp__db"}, ["--allowedTools=mcp__db", "--tools=", "--setting-sources=user", "--add-dir=."]),
    ],
)
def test_the_exact_arguments(fake_claude, work, options, flags):
    fake = fake_claude(in_process=True)
    execute_one_shot("hi", **options)
    assert [word for word in fake.calls[0].argv if word != "--no-session-persistence"] == PROTOCOL + flags


@pytest.mark.parametrize(
    ("options", "tools"),
    [
        ({"cwd": "."}, "default"),
        ({"permission_mode": "acceptEdits"}, "default"),
        ({"approve": print}, "default"),
        ({"extra_args": ["--permission-mode", "plan"]}, "default"),
        ({"extra_args": ["--dangerously-skip-permissions"]}, "default"),
        ({"extra_args": ["--allowed-tools", "Read", "Bash(git log, diff)", "--effort", "low"]}, "Bash,Read"),
        ({"extra_args": ["--tools=Grep"], "cwd": "."}, "Grep"),
        ({"allowed_tools": ["ping", "Read Grep"], "tools": [ping]}, "Grep,Read"),
        ({"builtin_tools": False, "cwd": "."}, ""),
        ({"builtin_tools": ["Read"], "isolated": True}, "Read"),
    ],
)
def test_which_built_in_tools_a_call_gets(fake_claude, work, options, tools):
    fake = fake_claude(in_process=True)
    execute_one_shot("hi", **options)
    assert [word for word in fake.calls[0].argv if word.startswith("--tools")] == [f"--tools={tools}"]


def test_a_turn_with_options_of_its_own_gains_no_tools(fake_claude, work, tmp_path):
    fake = fake_claude(in_process=True)
    with create_session("one") as session:
        os.chdir(tmp_path)
        session.send("two", model="other")
    assert "--tools=" in fake.calls[1].argv
    assert fake.calls[1].cwd == str(work)


def create(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("{}")


@pytest.mark.parametrize(
    "path",
    [
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".mcp.json",
        "../.mcp.json",
        "../.claude/settings.local.json",
    ],
)
def test_each_file_that_the_cli_would_load_needs_a_decision(fake_claude, work, path):
    fake = fake_claude(in_process=True)
    create("../.git")
    with create_session("one", cwd=".") as session:
        create(path)
        with pytest.raises(ClaudeError) as raised:
            session.send("two")
    assert raised.value.reason == "untrusted_folder"
    assert os.path.abspath(path) in str(raised.value)
    assert len(fake.calls) == 1


@needs_links
def test_a_claude_md_that_links_out_of_the_folder_needs_a_decision(fake_claude, work):
    fake_claude(in_process=True)
    create("../private")
    Path("CLAUDE.md").symlink_to("../private")
    with pytest.raises(ClaudeError, match=r"CLAUDE\.md"):
        execute_one_shot("hi", cwd=".")


def test_the_users_own_settings_are_not_the_folders(fake_claude):
    fake_claude(reply="ok", in_process=True)
    create(Path.home() / ".claude/settings.json")
    assert execute_one_shot("hi", cwd=Path.home())["result"] == "ok"


def write_config(fs, lib_home, text):
    fs.create_file(lib_home / "config.json", contents=text)


def test_argument_then_environment_then_config_then_default(fs, lib_home, monkeypatch):
    assert Settings.of({}).cli_path == "claude"
    assert Settings.of({}).timeout == 600
    write_config(fs, lib_home, json.dumps({"cliPath": "/c", "timeoutMs": 1500, "model": "m", "fromNode": [1]}))
    assert Settings.of({}).cli_path == os.path.abspath("/c")
    assert Settings.of({}).timeout == 1.5
    assert Settings.of({}).model == "m"
    monkeypatch.setenv("CLAUDE_LIB_CLI", "/e")
    assert Settings.of({}).cli_path == os.path.abspath("/e")
    assert Settings.of({"cli_path": "/a"}).cli_path == os.path.abspath("/a")
    assert Settings.of({"timeout": 2}).timeout == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_editors_save_it(fs, lib_home, encoding):
    write_config(fs, lib_home, '\r\n{\r\n\r\n"model": "소네트"\r\n}\r\n\r\n'.encode(encoding))
    assert Settings.of({}).model == "소네트"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"timeoutMs": "5"}', 'timeoutMs must be a positive number, not "5"'),
        ('{"timeoutMs": true}', "timeoutMs must be"),
        ('{"logPrompts": "no"}', "logPrompts must be true or false"),
        ('{"model": }', "line 1 column 11"),
        ("[]", "must hold an object"),
        ("[" * 100_000, "cannot be read as JSON"),
        (" " * 2**20 + "{}", "larger than 1 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_config_names_the_file_and_the_key(fs, lib_home, text, message):
    write_config(fs, lib_home, text)
    with pytest.raises(ConfigError, match=f"config.json.*{message}"):
        execute_one_shot("hi")
