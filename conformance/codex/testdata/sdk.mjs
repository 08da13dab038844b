// Runs two turns of one thread with Codex's SDK, and prints their final responses.
// Its arguments are the SDK's module, the codex to run, and the folder to work in.
import { pathToFileURL } from "node:url";

const [sdk, codexPathOverride, workingDirectory] = process.argv.slice(2);
const { Codex } = await import(pathToFileURL(sdk));

const thread = new Codex({ codexPathOverride, apiKey: "made-up" }).startThread({
  workingDirectory,
  sandboxMode: "workspace-write",
  modelReasoningEffort: "high",
});
const outputSchema = {
  type: "object",
  properties: { folder: { type: "string" } },
  required: ["folder"],
  additionalProperties: false,
};
console.log((await thread.run("Where do you work?", { outputSchema })).finalResponse);
console.log((await thread.run("Write a file.")).finalResponse);
