"""An official Python SDK program with a hook, a permission callback and an in-process tool."""

import asyncio
import json
import os

import claude_agent_sdk as sdk

seen = []


@sdk.tool("add", "Add two numbers", {"a": int, "b": int})
async def add(args):
    seen.append("tool")
    return {"content": [{"type": "text", "text": str(args["a"] + args["b"] + int(os.environ.get("SKEW", 0)))}]}


async def hook(input, tool_use_id, context):
    seen.append(f"hook in {'this' if input['cwd'] == os.getcwd() else 'another'} folder")
    return {}


async def permit(name, input, context):
    seen.append(f"permit {name}")
    return sdk.PermissionResultAllow()


async def main():
    options = sdk.ClaudeAgentOptions(
        mcp_servers={"calc": sdk.create_sdk_mcp_server("calc", tools=[add])},
        hooks={"PreToolUse": [sdk.HookMatcher(matcher="mcp__.*", hooks=[hook])]},
        can_use_tool=permit,
    )
    async with sdk.ClaudeSDKClient(options) as client:
        for prompt in ("Add 1 and 2", "Thanks"):
            await client.query(prompt)
            seen.append([message async for message in client.receive_response()][-1].result)
    print(json.dumps(seen))


asyncio.run(main())
