// Uses `toolsidecar mcp`, whose path is the first argument, with the MCP TypeScript client.
// If a URL and a token follow, it uses the server that runs there.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(new URL("../../peers/package.json", import.meta.url));
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

const [command, url, token] = process.argv.slice(2);
const run = (...args) => execFileSync(command, args, { encoding: "utf8" });
const text = (result) => result.content.map((piece) => piece.text).join("\n");
const accept = (content) => ({ action: "accept", content });

async function connect(capabilities) {
  const client = new Client({ name: "typescript", version: "1" }, { capabilities });
  client.onerror = (error) => assert.fail(error); // such as a reply to a cancelled request
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(
    url
      ? new StreamableHTTPClientTransport(new URL(url), { requestInit })
      : new StdioClientTransport({ command, args: ["mcp"], env: process.env }),
  );
  client.onclose = () => (client.onerror = undefined); // Closing aborts the open streams.
  return client;
}

const client = await connect({ elicitation: { form: {} } });
const call = (name, args, options) => client.callTool({ name, arguments: args }, undefined, options);
const people = [];
client.setRequestHandler(ElicitRequestSchema, (request, extra) => people.shift()(request.params, extra.signal));

const tools = Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));
assert.deepEqual(Object.keys(tools), [
  "ask_user", "deploy", "echo", "job_status", "job_stop", "migrate", "mirror", "picture", "read_output", "survey",
]);
assert.deepEqual([tools.echo.annotations.readOnlyHint, tools.deploy.annotations.readOnlyHint], [true, false]);
assert.equal(tools.mirror.outputSchema.properties.n.type, "integer");

assert.equal(text(await call("echo", { text: "héllo" })), "héllo");
assert.deepEqual((await call("mirror")).structuredContent, { n: 7 });
assert.deepEqual((await call("picture")).content, [{ type: "image", mimeType: "image/gif", data: btoa("GIF89a") }]);
assert.equal((await call("mirror", { n: "seven" })).isError, true);
await assert.rejects(call("nothing"), { code: -32602 });

people.push(
  () => accept({ answer: "north" }),
  () => accept({ replicas: 0 }),
  (form) => {
    assert.match(form.message, /not accepted.*replicas/s);
    assert.equal(form.requestedSchema.properties.zones.type, "array");
    return accept({ replicas: 2, zones: ["b"] });
  },
);
assert.match(text(await call("survey")), /north\n.*"replicas":2.*\["b"\]/s);

people.push(() => accept({}), () => accept({ decision: "Deny", reason: "not today" }));
assert.equal(text(await call("deploy", { service: "denied" })), "Tool execution was not approved. Reason: not today");
people.push(() => accept({ decision: "Approve" }));
assert.match(text(await call("deploy", { service: "api" })), /deployed api/);

let withdrawn;
people.push((_, signal) => {
  withdrawn = new Promise((resolve) => signal.addEventListener("abort", resolve));
  run("answer", JSON.parse(run("inbox", "--json"))[0].id);
  return withdrawn.then(() => ({ action: "cancel" }));
});
assert.match(text(await call("deploy", { service: "web" })), /deployed web/);
await withdrawn;

// Over HTTP a cancellation has a connection of its own, and the next call could overtake it.
async function stopped(count) {
  while (url && run("log", "--json").split('"unknown"').length <= count) await client.ping();
}

const stop = new AbortController();
await assert.rejects(call("migrate", {}, { signal: stop.signal, onprogress: () => stop.abort() }));
await client.ping();
await stopped(1);

// The client's own timeout cancels a call in the same way. A model then tries again.
const repeat = await call("migrate", {});
assert.equal(repeat.isError, true);
assert.match(text(repeat), /did not run.*unknown.*calling again will run it/s);
await assert.rejects(call("migrate", {}, { timeout: 2000 }), /timed out/);
await stopped(2);
assert.match(text(await call("migrate", {})), /did not run/);
await client.close();
assert.equal(people.length, 0);
assert.match(run("log", "--tool", "migrate", "--json"), /"unknown"/);

const formless = await connect({});
const onprogress = ({ message }) => run("answer", message.match(/`toolsidecar answer (\w+)/)[1], "teal");
assert.match(text(await formless.callTool({ name: "ask_user", arguments: { question: "Colour?" } }, undefined, { onprogress })), /teal/);
await formless.close();

assert.equal(readFileSync("effects", "utf8"), "api\nweb\nmigrate\nmigrate\n");
console.log("done");
