// Sends each argument as a turn through the TypeScript SDK, and prints the tools and results that came back.
const [sdk, cli, ...prompts] = process.argv.slice(2);
const { query } = await import(sdk);
const seen = [];
let turnEnded;

async function* turns() {
  for (const content of prompts) {
    const ended = new Promise((resolve) => (turnEnded = resolve));
    yield { type: "user", message: { role: "user", content }, parent_tool_use_id: null };
    await ended;
  }
}

try {
  for await (const message of query({ prompt: turns(), options: { pathToClaudeCodeExecutable: cli } })) {
    if (message.type === "assistant") seen.push(...message.message.content.flatMap((block) => block.name ?? []));
    if (message.type === "result") {
      seen.push(message.is_error ? message.api_error_status : message.result);
      turnEnded();
    }
  }
} catch (error) {
  if (!seen.length) throw error; // the SDK also throws after an error result
}
console.log(JSON.stringify(seen));
