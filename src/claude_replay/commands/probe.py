"""`probe`: how a program takes each fault, with no test written."""

import json
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import click

from claude_replay import system
from claude_replay.commands import shared
from claude_replay.commands.findings import Judge
from claude_replay.commands.shared import own_failures, say
from claude_replay.commands.trial import Trial, try_scenario
from fake_claude.cassette.diff import visible
from fake_claude.errors import FAILURE_CODE, FakeError
from fake_claude.scenarios.catalogue import SCENARIOS

_REPLY = "The probe says hello to you"
_HEALTHY = "success"
_NAME_WIDTH = max(map(len, SCENARIOS)) + 2


@click.command(epilog="Example: claude-record probe --timeout 5 -- python app.py")
@shared.command
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=10, metavar="S", show_default=True,
              help="Seconds after which COMMAND counts as hung. Its own timeout must be shorter.")  # fmt: skip
@click.option("--reply", metavar="TEXT", help="The model's answer, if COMMAND needs a particular one.")
@click.option("--only", multiple=True, type=click.Choice(list(SCENARIOS)), metavar="SCENARIO", help="Try only this.")
@click.option("--jobs", type=click.IntRange(1), default=1, metavar="N", help="Run COMMAND this many times at once.")
@shared.as_json
def probe(
    command: tuple[str, ...], timeout: float, reply: str | None, only: tuple[str, ...], jobs: int, as_json: bool
) -> None:
    """Run COMMAND once for each scenario, and report those that it takes badly. Exits with 1 on findings."""
    scenarios = [name for name in only or SCENARIOS if name != _HEALTHY]
    manner = "one at a time" if jobs == 1 else f"{jobs} at a time"
    say(f"running the command {len(scenarios) + 1} times, {manner}, with all of its side effects. The CLI is a fake.")
    with own_failures(FAILURE_CODE), ThreadPoolExecutor(jobs) as pool:
        judge = Judge(healthy := _healthy_trial(command, reply, timeout))
        if not judge.sees_the_answer:
            say("the command does not print the answer, so only its exit code shows whether it got one.")
        trials = pool.map(lambda name: try_scenario(command, name, healthy.reply, timeout), scenarios)
        try:
            rows = list(_report(trials, judge, command, reply, timeout, as_json))
        finally:
            pool.shutdown(cancel_futures=True)
    findings = [row for row in rows if row["findings"]]
    if as_json:
        click.echo(json.dumps({"command": list(command), "findings": len(findings), "scenarios": rows}, indent=2))
    else:
        click.echo(f"\nScenarios tried: {len(rows)}. With findings: {len(findings)}.")
    sys.exit(bool(findings))


def _healthy_trial(command: Sequence[str], reply: str | None, timeout: float) -> Trial:
    """Everything is judged beside this run. A call with a schema needs the fake's own answer, which fits it."""
    trial = try_scenario(command, _HEALTHY, reply or _REPLY, timeout)
    if trial.exit_code and not reply:
        trial = try_scenario(command, _HEALTHY, None, timeout)
    if not trial.calls:
        raise FakeError(f"the command never called the CLI. It must find `claude` on PATH.\n{trial.stderr}")
    if trial.exit_code != 0:
        raise FakeError(f"the command fails even on a good answer. If it needs another, pass --reply.\n{trial.stderr}")
    return trial


def _report(
    trials: Iterator[Trial], judge: Judge, command: Sequence[str], reply: str | None, timeout: float, as_json: bool
) -> Iterator[dict[str, object]]:
    """Prints each row of the table as it comes."""
    for trial in trials:
        findings = judge.findings(trial)
        repeat = _repeat(trial.scenario, command, reply, timeout)
        if not as_json:
            click.echo(f"{trial.scenario:<{_NAME_WIDTH}}{'; '.join(findings) or 'ok'}")
            if findings:
                click.echo(f"{'':<{_NAME_WIDTH}}{visible(repeat)}")
        yield {"scenario": trial.scenario, "exit_code": trial.exit_code, "findings": findings, "repeat": repeat}


def _repeat(scenario: str, command: Sequence[str], reply: str | None, timeout: float) -> str:
    if reply is None and system.CAN_SET_A_VARIABLE_INLINE:
        return f"FAKE_CLAUDE_SCENARIO={scenario} {system.quote(['claude-record', 'run', '--', *command])}"
    options = [f"--only={scenario}", *([] if reply is None else [f"--reply={reply}"]), f"--timeout={timeout:g}"]
    return system.quote(["claude-record", "probe", *options, "--", *command])
