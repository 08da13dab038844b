// An MCP server on stdio. Its tools answer once the file that they are given exists.
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const inputSchema = { type: "object", properties: { file: { type: "string" } } };
const outputSchema = { type: "object", properties: { found: { type: "boolean" } }, required: ["found"] };

async function call(id, file) {
  while (!existsSync(file)) await sleep(20);
  send({ id, result: { content: [{ type: "text", text: "found it" }], structuredContent: { found: true } } });
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (method === "initialize") {
    send({ id, result: { protocolVersion: "2025-06-18", capabilities: { tools: {} } } });
  } else if (method === "tools/list") {
    send({ id, result: { tools: ["slow", "other"].map((name) => ({ name, inputSchema, outputSchema })) } });
  } else if (method === "tools/call") {
    call(id, params.arguments.file);
  } else if (id !== undefined) {
    send({ id, error: { code: -32601, message: "Method not found" } });
  }
}
process.exit(0);
