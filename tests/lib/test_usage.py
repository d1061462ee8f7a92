import json
import random
import re
import shutil
import subprocess
import sys
from datetime import date

import pytest
from click.testing import CliRunner
from helpers import HELLO, WINDOWS, WINE, lines, run

from claude_lib import ClaudeError, create_session, execute_one_shot, get_usage
from claude_lib._usage.command import group


def entry(caller="blog", day="2026-02-01", **fields):
    figures = {"durationMs": 1000, "costUsd": 0.1, "inputTokens": 10, "outputTokens": 2}
    return {"timestamp": f"{day}T12:00:00.000+09:00", "caller": caller, "status": "success", **figures, **fields}


def logged(lib_home):
    [log] = (lib_home / "logs").iterdir()
    return log, [json.loads(line) for line in log.read_text("utf-8").splitlines()]


def test_each_call_logs_one_private_line(fs, fake_claude, lib_home):
    fake_claude(["success", "success", "rate_limit"], result={"total_cost_usd": 0.25})
    session = create_session("안녕 \ud83d" + "x" * 200, caller="blog")
    list(session.send("b", stream=True))
    with pytest.raises(ClaudeError):
        execute_one_shot("c")
    log, (first, second, third) = logged(lib_home)
    assert re.fullmatch(rf"{log.stem}T\d\d:\d\d:\d\d\.\d{{3}}[+-]\d\d:\d\d", first.pop("timestamp"))
    assert isinstance(first.pop("durationMs"), int)
    assert first == {
        "caller": "blog", "type": "session", "prompt": "안녕 \ud83d" + "x" * 96, "stream": False, "status": "success",
        "sessionId": session.session_id, "costUsd": 0.25, "inputTokens": 12, "outputTokens": 6,
        "cacheReadTokens": 20000, "cacheWriteTokens": 1000,
    }  # fmt: skip
    assert (second["stream"], second["costUsd"]) == (True, 0.25)
    assert (third["type"], third["status"], third["errorType"]) == ("one-shot", "error", "rate_limit")
    if not WINDOWS:  # where a file has the rights of its folder
        assert [path.stat().st_mode & 0o777 for path in (log, log.parent, lib_home)] == [0o600, 0o700, 0o700]


def test_log_settings(fs, fake_claude, lib_home):
    fs.create_file(lib_home / "config.json", contents='{"logDir": "/elsewhere", "logPrompts": false}')
    fake_claude()
    execute_one_shot("private")
    [log] = fs.listdir("/elsewhere")
    assert "private" not in fs.get_object(f"/elsewhere/{log}").contents
    assert get_usage()["total"]["calls"] == 1


def test_a_full_disk_costs_no_result_and_no_old_line(fs, fake_claude, lib_home, caplog):
    fake_claude()
    execute_one_shot("a")
    fs.set_disk_usage(fs.get_disk_usage().used)
    assert execute_one_shot("b")["result"] == HELLO
    assert "Could not write the usage log" in caplog.text
    assert get_usage()["total"]["calls"] == 1


def test_a_line_after_a_torn_one_is_whole(fs, fake_claude, lib_home):
    fs.create_file(lib_home / f"logs/{date.today()}.jsonl", contents='{"timestamp":"20')
    fake_claude()
    execute_one_shot("a")
    assert (get_usage()["total"]["calls"], get_usage()["skipped_lines"]) == (1, 1)


@pytest.fixture
def logs(fs, lib_home):
    from_node = entry("주식", "2026-02-02", timestamp="2026-02-02T12:00:00.000Z", extra={"a": 1}, costUsd=None)
    cached = entry(day="2026-02-02", cacheReadTokens=20000, cacheWriteTokens=500)
    first = "\ufeff" + lines(entry(), entry(status="error", costUsd="0.10", durationMs="1000")).replace(
        "\n", "\r\n\r\n"
    )
    fs.create_file(lib_home / "logs/2026-02-01.jsonl", contents=first.encode())
    fs.create_file(lib_home / "logs/2026-02-02.jsonl", contents='{"timestamp":"2' + lines(from_node, cached))


def test_sums(logs):
    usage = get_usage()
    total = {"calls": 4, "errors": 1, "duration_ms": 4000, "input_tokens": 40, "output_tokens": 8, "cost_usd": 0.3}
    assert usage["total"] == {**total, "cache_read_tokens": 20000, "cache_write_tokens": 500, "unknown_cost_calls": 1}
    assert usage["skipped_lines"] == 1
    assert {name: totals["calls"] for name, totals in usage["by_caller"].items()} == {"blog": 3, "주식": 1}
    assert {day: totals["calls"] for day, totals in usage["by_day"].items()} == {"2026-02-01": 2, "2026-02-02": 2}
    assert get_usage(caller="blog", since=date(2026, 2, 2))["total"]["calls"] == 1


@pytest.mark.parametrize(
    ("fields", "unknown"),
    [
        ({"costUsd": 0}, 0),
        ({"costUsd": None}, 1),
        ({"costUsd": "soon"}, 1),
        ({"costUnknown": True}, 1),
        ({"costUsd": None, "errorType": "timeout"}, 1),
        ({"costUsd": None, "errorType": "process_error"}, 0),
    ],
)
def test_which_lines_have_an_unknown_cost(fs, lib_home, fields, unknown):
    fs.create_file(lib_home / "logs/2026-02-01.jsonl", contents=lines(entry(**fields)))
    assert get_usage()["total"]["unknown_cost_calls"] == unknown


TABLE = """\
caller      calls  errors   time  tokens in  cache read  cache write  tokens out              cost
blog            3       1  3.0 s         30      20,000          500           6           $0.3000
주식            1       0  1.0 s         10           0            0           2           unknown

day         calls  errors   time  tokens in  cache read  cache write  tokens out              cost
2026-02-01      2       1  2.0 s         20           0            0           4           $0.2000
2026-02-02      2       0  2.0 s         20      20,000          500           4  at least $0.1000

total           4       1  4.0 s         40      20,000          500           8  at least $0.3000

Calls whose cost is unknown: 1
"""


def test_the_table(logs):
    assert CliRunner().invoke(group, ["usage"]).stdout == TABLE
    assert (
        json.loads(CliRunner().invoke(group, ["usage", "--json", "--since", "2026-02-02"]).stdout)["total"]["calls"]
        == 2
    )
    assert CliRunner().invoke(group, ["usage", "--caller", "nobody"]).stdout == "No logged call matches.\n"


def test_a_callers_name_cannot_steer_the_terminal(fs, lib_home):
    fs.create_file(lib_home / "logs/2026-02-01.jsonl", contents=lines(entry("\x1b[2J\ud83d")))
    assert r"\x1b[2J\ud83d" in CliRunner().invoke(group, ["usage"]).stdout


def test_no_damaged_line_or_config_ends_in_a_traceback(fs, lib_home):
    rng, good = random.Random(0), lines(entry()).encode()
    log = fs.create_file(lib_home / "logs/2026-02-01.jsonl")
    config = fs.create_file(lib_home / "config.json")
    junk = [b"", b"\xff", b"\0", b"NaN", b"1e999", b"[" * 3000, b'"', b"null", b"9" * 5000, b"\n"]

    def damaged(data):
        at = rng.randrange(len(data))
        return data[:at] + rng.choice(junk) + data[at + rng.randrange(12) :]

    for round in range(60):
        log.set_contents(b"".join(damaged(good) for _ in range(20)))
        config.set_contents(damaged(b'{"timeoutMs": 1000, "logDir": "logs"}') if round % 2 else b"")
        outcome = CliRunner().invoke(group, ["usage"], catch_exceptions=False)
        assert outcome.exit_code == 0 or "config.json" in outcome.stderr


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_eight_writers_one_of_them_node(lib_home):
    python = """if True:
        from claude_lib._runtime import system
        from claude_lib._usage import config, log
        chosen = config.load()
        for _ in range(500):
            entry = log.begin(chosen, "python", "one-shot", "p" * 100, False)
            log.finish(chosen, entry, 1, "s", log.Spend(), system.appending)
    """
    node = """for (let i = 0; i < 500; i++) require("fs").appendFileSync(process.argv[1],
        JSON.stringify({timestamp: new Date().toISOString(), caller: "node", status: "success"}) + "\\n")"""
    (lib_home / "logs").mkdir(parents=True)
    commands = [[sys.executable, "-c", python]] * 7 + [["node", "-e", node, lib_home / f"logs/{date.today()}.jsonl"]]
    if WINE:  # it appends in two steps, so that even two Node.js programs lose lines there
        subprocess.run(commands.pop(), check=True)
    assert [writer.wait() for writer in list(map(subprocess.Popen, commands))] == [0] * len(commands)
    usage = get_usage()
    assert (usage["total"]["calls"], usage["by_caller"]["node"]["calls"], usage["skipped_lines"]) == (4000, 500, 0)


def test_a_callers_name_is_not_expanded_as_a_file_name(lib_home, work):
    (lib_home / "logs").mkdir(parents=True)
    (lib_home / "logs/2026-02-01.jsonl").write_text(lines(entry("a*")))
    (work / "ab").touch()
    assert json.loads(run("claude-lib", "usage", "--json", "--caller", "a*").stdout)["total"]["calls"] == 1
