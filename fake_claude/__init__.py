"""A stand-in for the Claude Code CLI that replays cassettes and acts out faults.

It starts once per call, so it imports little: the standard library only, and not `typing`,
`dataclasses` or `pathlib`. Modules that few calls need are imported where they are used.
"""
