// An MCP server on stdio that lists the tools in tools.json, and writes each line
// that it reads to the file "heard". A call's "act" argument says what else it does.
import { spawn } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));

const acts = {
  announce: () => send({ method: "notifications/tools/list_changed" }),
  exit: () => setImmediate(() => process.exit(0)),
  deafen: () => setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)),
  suspend: () => {
    process.kill(process.ppid, "SIGSTOP");
    setTimeout(() => process.kill(process.ppid, "SIGCONT"), 2200);
  },
  detach: () => {
    const child = spawn("sleep", ["100"], { detached: true, stdio: "ignore", env: { PATH: process.env.PATH } });
    writeFileSync("pids", String(child.pid));
    child.unref();
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  appendFileSync("heard", line + "\n");
  const { id, method, params } = JSON.parse(line);
  if (method === "initialize") {
    send({ id, result: { protocolVersion: "2025-06-18", capabilities: { tools: { listChanged: true } } } });
  } else if (method === "tools/list") {
    send({ id, result: { tools: JSON.parse(readFileSync("tools.json", "utf8")) } });
  } else if (method === "tools/call") {
    if (params.arguments.act === "hold") continue;
    acts[params.arguments.act]?.();
    send({ id, result: { content: [{ type: "text", text: "done" }] } });
  } else if (id !== undefined) {
    send({ id, error: { code: -32601, message: "Method not found" } });
  }
}
