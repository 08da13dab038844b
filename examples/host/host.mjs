// A small host: runs Codex and toolsidecar side by side, and prints the agent's
// answer to one prompt.
//
//   node host.mjs PROMPT [FLAGS OF toolsidecar serve]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const [prompt, ...flags] = process.argv.slice(2);
if (!prompt) {
  console.error("usage: node host.mjs PROMPT [--config FILE] [--state FILE]");
  process.exit(2);
}

const codex = connect("codex", ["app-server"], (line, { method, params }) => {
  // The sidecar takes all that Codex says. It answers tool calls, stops them
  // when their turn ends, and refuses the requests that it does not know.
  sidecar.write(line);
  if (params?.threadId !== threadId) return; // a sub-agent's
  if (method === "item/completed" && params.item.type === "agentMessage") console.log(printable(params.item.text));
  if (method === "turn/completed") finish(params.turn);
});

const sidecar = connect("toolsidecar", ["serve", ...flags], (line, { method, params }) => {
  if (method === undefined) codex.write(line); // the reply to a request of Codex
  if (method === "item/tool/progress") console.error(printable(params.message));
  if (method === "interaction/requested") {
    questions.push(params);
    if (questions.length === 1) ask();
  }
  if (method === "interaction/settled") withdraw(params.id);
});

// Questions are asked one at a time, and a line of input answers the oldest. A piped
// line waits for its question. At a terminal, a line that is typed before its question
// is shown is dropped.
const questions = [];
const replies = [];
const person = createInterface({ input: process.stdin });
let personLeft = false;
person.on("line", (line) => {
  if (!process.stdin.isTTY || (questions.length > 0 && !questions[0].answered)) replies.push(line);
  reply();
});
person.on("close", () => {
  personLeft = true;
  reply();
});

let threadId = null;
let finished = false;
start().catch(fail);

async function start() {
  const cwd = process.cwd();
  const clientInfo = { name: "toolsidecar_example", version: "1" };
  await codex.request("initialize", { clientInfo, capabilities: { experimentalApi: true } });
  codex.write(JSON.stringify({ method: "initialized" }));

  const { dynamicTools, config, instructions } = await sidecar.request("thread/declare", { cwd });
  const { thread } = await codex.request("thread/start", { cwd, dynamicTools, config });
  threadId = thread.id;
  await sidecar.request("thread/declare", { threadId, cwd }); // records the thread's tools and folder

  await codex.request("turn/start", {
    threadId,
    input: [{ type: "text", text: prompt }],
    additionalContext: instructions ? { toolsidecar: { kind: "application", value: instructions } } : undefined,
  });
}

async function finish(turn) {
  finished = true;
  if (turn.status !== "completed") {
    console.error(printable(`the turn ${turn.status}: ${turn.error?.message ?? "no cause was given"}`));
    process.exitCode = 1;
  }
  await sidecar.request("shutdown").catch(fail);
  await Promise.all([sidecar.end(), codex.end()]);
  person.close();
}

function fail(error) {
  console.error(printable(error.message));
  process.exit(1); // both children end with their input
}

function ask() {
  if (questions.length === 0) return;
  const { kind, title, body, choices, schema } = questions[0];
  const hint = {
    approval: "Approve? [y/N]",
    text: choices ? `Answer (${choices.join(", ")}):` : "Answer:",
    form: `Answer with JSON that fits ${JSON.stringify(schema)}:`,
  }[kind];
  console.error(printable([title, body, hint].filter(Boolean).join("\n")));
  reply();
}

function reply() {
  if (questions.length === 0 || questions[0].answered) return;
  if (replies.length > 0) answer(replies.shift());
  else if (personLeft) resolve({ action: "dismiss", reason: "Nobody is at the terminal." });
}

function answer(line) {
  const { kind } = questions[0];
  if (kind === "approval") return resolve({ action: /^y(es)?$/i.test(line.trim()) ? "submit" : "deny" });
  if (line.trim() === "") return resolve({ action: "dismiss" });
  try {
    resolve({ action: "submit", value: kind === "form" ? JSON.parse(line) : line });
  } catch (error) {
    console.error(printable(`${error.message}; try again:`));
    reply();
  }
}

// A refused answer leaves the question open. An accepted one is followed by
// interaction/settled, as is one given with `toolsidecar answer`.
function resolve(params) {
  const [question] = questions;
  const { id } = question;
  question.answered = true;
  sidecar.request("interaction/resolve", { id, ...params }).catch((error) => {
    if (params.action === "dismiss" && questions[0]?.id === id) fail(error);
    console.error(printable(error.message));
    question.answered = false;
    if (questions[0]?.id === id) ask();
  });
}

function withdraw(id) {
  const index = questions.findIndex((question) => question.id === id);
  if (index >= 0) questions.splice(index, 1);
  if (index === 0) ask();
}

// connect starts a program that speaks JSON-RPC in lines. onMessage gets all but
// the replies to request(), with the line as it was read: forward the line, since
// JSON.parse rounds large integers. Our ids are strings, and Codex's are numbers.
function connect(program, args, onMessage) {
  const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  const waiting = new Map();
  let count = 0;
  child.on("error", (error) => fail(new Error(`cannot start ${program}: ${error.message}`)));
  child.on("close", (code, signal) => {
    if (!finished) fail(new Error(`${program} ended early (${signal ?? `exit ${code}`})`));
  });
  child.stdin.on("error", () => {}); // "close" reports it
  const closed = once(child, "close").catch(() => {});

  // Not readline, which also ends a line at U+2028 inside a JSON string.
  let rest = "";
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    lines.forEach(receive);
  });

  function receive(line) {
    const message = JSON.parse(line);
    const request = message.method === undefined && waiting.get(message.id);
    if (!request) return onMessage(line, message);
    waiting.delete(message.id);
    if (message.error) request.reject(new Error(`${program}: ${message.error.message}`));
    else request.resolve(message.result);
  }

  const write = (line) => child.stdin.write(line + "\n");
  return {
    write,
    request: (method, params) =>
      new Promise((resolve, reject) => {
        const id = `host-${++count}`;
        waiting.set(id, { resolve, reject });
        write(JSON.stringify({ id, method, params }));
      }),
    end: () => {
      child.stdin.end();
      return closed;
    },
  };
}

// printable keeps text from a model or a tool from steering the terminal.
function printable(text) {
  return text.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD");
}
