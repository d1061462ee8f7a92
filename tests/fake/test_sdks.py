"""The official SDKs, unchanged, on the fake."""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path

import claude_agent_sdk as sdk
import pinned
import pytest
from helpers import HELLO, run

PROGRAMS = Path(__file__).parent.parent / "programs"
CASES = pytest.mark.parametrize(
    ("answer", "prompts", "expected"),
    [
        ({}, ["a"], [HELLO]),
        ({"scenario": "tool_use"}, ["a"], ["Bash", "The command printed hello."]),
        ({"scenario": "rate_limit"}, ["a"], [429]),
        ({"reply": ["one", "two"]}, ["a", "b"], ["one", "two"]),
    ],
    ids=["success", "tool run", "rate limit", "two turns"],
)


async def note(messages, seen):
    async for message in messages:
        if isinstance(message, sdk.AssistantMessage):
            seen += [block.name for block in message.content if isinstance(block, sdk.ToolUseBlock)]
        elif isinstance(message, sdk.ResultMessage):
            seen.append(message.api_error_status if message.is_error else message.result)
            session_id = message.session_id
    return session_id


async def with_query(prompts, seen):
    resume = None
    with suppress(sdk.ClaudeSDKError):  # it raises after an error result
        for prompt in prompts:
            resume = await note(sdk.query(prompt=prompt, options=sdk.ClaudeAgentOptions(resume=resume)), seen)


async def with_client(prompts, seen):
    async with sdk.ClaudeSDKClient() as client:
        await client.set_permission_mode("plan")
        assert await client.get_mcp_status() == {"mcpServers": []}
        for prompt in prompts:
            await client.query(prompt)
            await note(client.receive_response(), seen)


@CASES
@pytest.mark.parametrize("program", [with_query, with_client])
def test_python(fake_claude, program, answer, prompts, expected):
    fake, seen = fake_claude(**answer), []
    asyncio.run(program(prompts, seen))
    assert (seen, [prompt for call in fake.calls for prompt in call.prompts]) == (expected, prompts)


@CASES
@pytest.mark.npm
def test_typescript(fake_claude, answer, prompts, expected):
    done = run("node", PROGRAMS / "sdk_query.mjs", pinned.TYPESCRIPT_SDK, fake_claude(**answer).path, *prompts)
    assert json.loads(done.stdout or done.stderr) == expected


def test_tool_calls_reach_the_python_sdks_callbacks(fake_claude):
    fake = fake_claude(reply=["3", "ok"], tool_calls=[("add", {"a": 1, "b": 2})]).when("Thanks", reply="ok")
    done = run(sys.executable, PROGRAMS / "sdk_agent.py")
    assert json.loads(done.stdout) == ["hook in this folder", "permit mcp__calc__add", "tool", "3", "ok"]
    assert fake.calls[0].tool_results == [{"name": "add", "input": {"a": 1, "b": 2}, "content": "3", "is_error": False}]


@pytest.mark.parametrize(
    ("verdict", "outcome"),
    [
        (sdk.PermissionResultAllow(), (0, False)),
        (sdk.PermissionResultDeny(message="No."), (1, False)),
        (sdk.PermissionResultDeny(message="Stop.", interrupt=True), (0, True)),
    ],
)
def test_the_client_decides_a_permission(fake_claude, verdict, outcome):
    fake_claude("permission_denied")

    async def permit(name, input, context):
        return verdict

    async def main():
        async with sdk.ClaudeSDKClient(sdk.ClaudeAgentOptions(can_use_tool=permit)) as client:
            await client.query("a")
            return [message async for message in client.receive_response()][-1]

    result = asyncio.run(main())
    assert (len(result.permission_denials), result.is_error) == outcome


def test_interrupt(fake_claude):
    fake_claude(["hang", "success"])

    async def main():
        async with sdk.ClaudeSDKClient() as client:
            await client.query("a")
            await client.interrupt()
            await client.query("b")
            return [[message async for message in client.receive_response()][-1].subtype for _ in "ab"]

    assert asyncio.run(main()) == ["error_during_execution", "success"]
