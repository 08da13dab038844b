// An MCP server on stdio, whose one tool returns a picture and a sound.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const picture = readFileSync(new URL("work/picture.png", import.meta.url), "base64");
const serverInfo = { name: "media", version: "1" };
const unknown = { error: { code: -32601, message: "Method not found" } };
const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo },
  "tools/list": { tools: [{ name: "play", description: "Play a clip.", inputSchema: { type: "object" } }] },
  "tools/call": {
    content: [
      { type: "image", mimeType: "image/png", data: picture },
      { type: "audio", mimeType: "audio/wav", data: btoa("RIFF\x04\0\0\0WAVE") },
    ],
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  const answer = method in results ? { result: results[method] } : unknown;
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
