"""A batch with a checkpoint, and a stand-in CLI that notes each prompt it is paid for."""

import json
from pathlib import Path

from claude_lib import Pool

FILE = Path("run.jsonl")
PROMPTS = ["a", "b", "c"]
PAYING = """
    if line := sys.stdin.readline():
        prompt = json.loads(line)['message']['content']
        print(prompt, file=open("paid", "a"), flush=True)
        while prompt == "held" and not os.path.exists("go"):
            time.sleep(0.005)
        result(prompt, total_cost_usd=0.25)
        open(prompt + ".answered", "w").close()
"""


def batch(prompts=PROMPTS, budget_usd=None, **options):
    with Pool(size=1, **options) as pool:
        return pool.map(prompts, checkpoint=FILE, budget_usd=budget_usd)


def saved():
    return [json.loads(line) for line in FILE.read_text("utf-8").split("\n") if line]


def paid():
    return sorted(Path("paid").read_text().split()) if Path("paid").exists() else []
