// Starts CLI 2.1.37 under Wine, where the pinned release's claude.exe does not start. Its Bash tool cannot work here.
import childProcess from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";

// Wine refuses to connect a socket that has Node.js's keep-alive options.
net.Socket.prototype.setKeepAlive = function () {
  return this;
};

// There is no Git Bash here. The CLI checks for it with `dir`, and has its `cygpath` respell each path.
process.env.CLAUDE_CODE_GIT_BASH_PATH = process.env.COMSPEC;
const execSync = childProcess.execSync;
childProcess.execSync = (command, options) => {
  if (command === `dir "${process.env.COMSPEC}"`) return Buffer.from("");
  const [, direction, word] = command.match(/^cygpath -([uw]) (.*)$/) ?? [];
  if (!direction) return execSync(command, options);
  const path = word.startsWith("'") ? word.slice(1, -1) : word.replace(/\\(.)/g, "$1");
  return Buffer.from(
    direction === "u"
      ? path.replaceAll("\\", "/").replace(/^(\w):/, (_, drive) => `/${drive.toLowerCase()}`)
      : path.replace(/^\/(\w)(?=\/|$)/, (_, drive) => `${drive.toUpperCase()}:`).replaceAll("/", "\\"),
  );
};
syncBuiltinESMExports();

await import("../../.clis/2.1.37/node_modules/@anthropic-ai/claude-code/cli.js");
