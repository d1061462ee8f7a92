// A Node.js program that calls `claude` from PATH, twice at once.
import { spawn } from "node:child_process";

async function ask(prompt) {
  const child = spawn("claude", ["-p", "--output-format", "json"]);
  child.stdin.end(prompt);
  const chunks = [];
  for await (const chunk of child.stdout) chunks.push(chunk);
  return JSON.parse(Buffer.concat(chunks)).result;
}

console.log(JSON.stringify(await Promise.all([ask("Thanks"), ask(`Thanks from ${process.cwd()}`)])));
