// Makes the requests on stdin with OpenAI's client, and prints what it made of each reply.
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";

const { OpenAI, toFile } = createRequire(new URL("../../peers/", import.meta.url))("openai");

const { baseURL, apiKey, requests } = await json(process.stdin);
if (!baseURL.startsWith("http://127.0.0.1:")) throw new Error("the stand-in's address is missing");
const client = new OpenAI({ baseURL, apiKey, maxRetries: 0 });

async function send({ params, files }) {
  if (!files) return client.images.generate(params);
  const images = await Promise.all(files.map((f) => toFile(Buffer.from(f.data, "base64"), "input", { type: f.type })));
  return client.images.edit({ ...params, image: images.length === 1 ? images[0] : images });
}

const outcomes = [];
for (const request of requests) {
  const outcome = { events: [], images: [] };
  try {
    const reply = await send(request);
    for await (const part of request.params.stream ? reply : reply.data) {
      if (part.type) outcome.events.push(part.type);
      if (!part.type?.endsWith("partial_image")) outcome.images.push(part.b64_json);
    }
  } catch (error) {
    outcome.error = `${error.constructor.name} ${error.code} ${error.message}`;
  }
  outcomes.push(outcome);
}
console.log(JSON.stringify(outcomes));
