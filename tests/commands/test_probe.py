import json
import shutil
import sys
from pathlib import Path

import pytest
from helpers import WINDOWS, eventually, needs_sh, run, working_in

from claude_replay.commands.findings import CRASHED, HUNG, LEFT_RUNNING, LOST, PASSED_OFF

PROGRAMS = Path(__file__).parent.parent / "programs/probed"
RUNNERS = {"py": sys.executable, "mjs": "node", "sh": "sh"}
PLANTED = {
    "py": {"hang": HUNG, "orphan_child": HUNG, "rate_limit": PASSED_OFF, "bad_json": CRASHED, "output_continued": LOST},
    "mjs": {"hang": LEFT_RUNNING, "noisy_stdout": CRASHED, "hook_blocked": PASSED_OFF, "connection_lost": LOST},
    "sh": {"hang_after_result": HUNG, "auth_error": PASSED_OFF, "empty_output": PASSED_OFF, "crash": PASSED_OFF},
}
pytestmark = pytest.mark.usefixtures("work")


def probe(*arguments):
    done = run("claude-record", "probe", "--json", *arguments)
    assert done.stdout, done.stderr
    rows = json.loads(done.stdout)["scenarios"]
    return done.returncode, {row["scenario"]: " ".join(row["findings"]) for row in rows if row["findings"]}


def only(*scenarios):
    return [f"--only={name}" for name in scenarios]


def program(name, language):
    tools = ["sh", "jq"] if language == "sh" else [RUNNERS[language]]
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"needs {missing[0]}")
    return RUNNERS[language], PROGRAMS / f"{name}.{language}"


@pytest.mark.parametrize("language", RUNNERS)
def test_planted_faults_are_found(language, work):
    planted = dict(PLANTED[language])
    if WINDOWS and language == "mjs":  # where Node.js ends its children as it exits
        del planted["hang"]
    code, findings = probe("--jobs=4", "--timeout=6", *only("thinking", *planted), "--", *program("naive", language))
    assert findings == planted
    assert code == 1
    eventually(lambda: working_in(work) == [])


@pytest.mark.parametrize("language", RUNNERS)
def test_a_program_that_handles_every_fault_gets_a_clean_report(language):
    assert probe("--jobs=3", "--timeout=30", "--", *program("fixed", language)) == (0, {})


@needs_sh
def test_it_says_first_that_it_runs_the_command_many_times_and_each_finding_repeats():
    command = "sh", "-c", 'echo "$(claude -p hi)"; echo >>runs'
    done = run("claude-record", "probe", *only("rate_limit", "thinking"), "--", *command)
    assert done.stderr.decode().startswith("claude-record: running the command 3 times, one at a time")
    assert Path("runs").read_text() == "\n" * 3
    finding, repeat, healthy, *_ = done.stdout.decode().splitlines()
    assert finding.split(maxsplit=1) == ["rate_limit", PASSED_OFF]
    assert healthy.split() == ["thinking", "ok"]
    assert b"(429)" in run("sh", "-c", repeat).stdout


@needs_sh
@pytest.mark.parametrize(
    ("script", "findings"),
    [
        ("claude -p hi || echo Busy, try later", {}),
        ("a=$(claude -p hi) && echo $a || echo Error: $a", {}),
        ("a=$(claude -p hi) && echo $a || echo failed >&2", {}),
        ("echo took $$ ms: $(claude -p hi)", {"rate_limit": PASSED_OFF}),
        ("claude -p hi >answer.txt; echo saved", {"rate_limit": PASSED_OFF}),
        ("claude -p hi >answer.txt && echo saved", {}),
    ],
)
def test_an_error_that_is_owned_up_to_is_no_finding(script, findings):
    assert probe(*only("rate_limit"), "--", "sh", "-c", script)[1] == findings


@needs_sh
def test_a_program_that_needs_a_particular_answer():
    command = "sh", "-c", 'test "$(claude -p hi)" = 42'
    assert b"pass --reply" in run("claude-record", "probe", "--", *command).stderr
    assert probe("--reply=42", *only("thinking", "rate_limit"), "--", *command) == (0, {})


def test_a_call_with_a_schema_gets_an_answer_that_fits():
    code = "import claude_lib; claude_lib.execute_one_shot('hi', output_type=int)"
    assert probe(*only("thinking", "refusal"), "--", sys.executable, "-c", code) == (1, {"refusal": CRASHED})


def test_its_calls_stay_out_of_the_users_log(monkeypatch, lib_home):
    monkeypatch.delenv("CLAUDE_LIB_HOME")
    probe(*only("thinking"), "--", *program("fixed", "py"))
    assert not lib_home.exists()


@pytest.mark.parametrize(
    ("command", "message"), [([sys.executable, "-V"], "never called the CLI"), (["no-such"], "cannot run no-such")]
)
def test_a_program_that_cannot_be_probed_gets_no_clean_report(command, message):
    done = run("claude-record", "probe", "--", *command)
    assert done.returncode == 96
    assert message in done.stderr.decode()
