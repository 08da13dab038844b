// A small host for the Responses API: the provider runs the model's programs,
// and toolsidecar runs the tools that they call. It prints the answer to one prompt.
//
//   node host.mjs MODEL PROMPT [FLAGS OF toolsidecar serve]
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import OpenAI from "openai";

const [model, prompt, ...flags] = process.argv.slice(2);
if (!prompt) {
  console.error("usage: node host.mjs MODEL PROMPT [--config FILE] [--state FILE]");
  process.exit(2);
}

const maxResponses = 100;
const threadId = randomUUID();
const turnId = "1";
const person = createInterface({ input: process.stdin });
const typed = person[Symbol.asyncIterator]();
let asking = Promise.resolve(); // questions are put one at a time

const sidecar = connect(({ method, params }) => {
  if (method === "item/tool/progress") console.error(printable(params.message));
  if (method === "interaction/requested") asking = asking.then(() => ask(params)).catch(fail);
});

try {
  console.log(printable(await converse(new OpenAI())));
  await sidecar.shutdown();
  person.close();
} catch (error) {
  fail(error);
}

async function converse(openai) {
  const thread = { threadId, cwd: process.cwd(), format: "responses" };
  const { tools, warnings = [] } = await sidecar.request("thread/declare", thread);
  for (const warning of warnings) console.error(printable(warning));

  let next = { input: prompt };
  for (let n = 0; n < maxResponses; n++) {
    const response = await openai.responses.create({ model, tools, ...next });
    if (response.status !== "completed") {
      const cause = response.error?.message ?? response.incomplete_details?.reason ?? "no cause was given";
      throw new Error(`the response is ${response.status}: ${cause}`);
    }
    // The sidecar takes messages in order, so a program's calls need not wait for its start.
    const input = (await Promise.all(response.output.map(report))).filter(Boolean);
    const last = response.output.at(-1);
    if (input.length === 0 && last?.type === "message") {
      return last.content.map((part) => part.text ?? part.refusal).join("");
    }
    next = { input, previous_response_id: response.id };
  }
  throw new Error(`the model gave no answer in ${maxResponses} responses`);
}

// report passes an output item on, and returns the input item that answers it, if any.
async function report(item) {
  const { type, call_id: callId, status, result, caller } = item;
  if (type === "program") await sidecar.request("program/start", { threadId, turnId, callId });
  if (type === "program_output") await sidecar.request("program/output", { threadId, callId, status, result });
  if (type === "function_call") {
    return { type: "function_call_output", call_id: callId, caller, output: await call(item) };
  }
}

async function call({ call_id: callId, name: tool, arguments: text, caller }) {
  try {
    JSON.parse(text); // only a check: the text goes as it is, so large integers stay exact
    const params = { threadId, turnId, callId, tool };
    params.caller = caller && { type: caller.type, callerId: caller.caller_id };
    const rawArguments = `,"arguments":${text.replace(/[\r\n]/g, " ")}`;
    const { contentItems } = await sidecar.request("item/tool/call", params, rawArguments);
    if (contentItems.every((item) => item.type === "inputText")) {
      return contentItems.map((item) => item.text).join("\n");
    }
    return contentItems.map(({ text, imageUrl, audioUrl }) => {
      if (imageUrl) return { type: "input_image", image_url: imageUrl };
      return audioUrl ? { type: "input_audio", audio_url: audioUrl } : { type: "input_text", text };
    });
  } catch (error) {
    // Every call needs an output, even one that the sidecar refuses.
    return caller?.type === "program" ? JSON.stringify({ error: error.message }) : error.message;
  }
}

// ask puts an approval to the person. This host has no forms, and dismisses other questions.
async function ask({ id, kind, title, body }) {
  let action = "dismiss";
  if (kind === "approval") {
    console.error(printable(`${title}\n${body}\nApprove? [y/N]`));
    const { value = "" } = await typed.next();
    action = /^y(es)?$/i.test(value.trim()) ? "submit" : "deny";
  }
  await sidecar.request("interaction/resolve", { id, action }).catch((error) => {
    if (error.kind !== "conflict") throw error; // else it was settled elsewhere
  });
}

function connect(onNotification) {
  const child = spawn("toolsidecar", ["serve", ...flags], { stdio: ["pipe", "pipe", "inherit"] });
  const waiting = new Map();
  let count = 0;
  let ending = false;
  child.on("error", (error) => fail(new Error(`cannot start toolsidecar: ${error.message}`)));
  child.on("close", (code, signal) => {
    if (!ending) fail(new Error(`toolsidecar ended early (${signal ?? `exit ${code}`})`));
  });
  child.stdin.on("error", () => {}); // "close" reports it

  // Not readline, which also ends a line at U+2028 inside a JSON string.
  let rest = "";
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) receive(JSON.parse(line));
  });

  function receive(message) {
    const { id, method, result, error } = message;
    if (method) return onNotification(message);
    if (!waiting.has(id)) return fail(new Error(`toolsidecar: ${error?.message}`));
    if (error) waiting.get(id).reject(Object.assign(new Error(error.message), error.data));
    else waiting.get(id).resolve(result);
    waiting.delete(id);
  }

  // more is JSON text with further members of params.
  const request = (method, params, more = "") =>
    new Promise((resolve, reject) => {
      const id = ++count;
      waiting.set(id, { resolve, reject });
      const unclosedParams = JSON.stringify(params).slice(0, -1);
      child.stdin.write(`{"id":${id},"method":"${method}","params":${unclosedParams}${more}}}\n`);
    });

  function shutdown() {
    ending = true;
    return request("shutdown", {});
  }

  return { request, shutdown };
}

function fail(error) {
  console.error(printable(error.message));
  process.exit(1); // the sidecar ends with its input
}

// printable keeps text from a model or a tool from steering the terminal.
function printable(text) {
  return text.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD");
}
