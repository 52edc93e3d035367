// Streamed tool loops, as the users of each official client write them. They know
// nothing of winnow but a base URL, and send their whole history every time.
//
//   node agent.js CLIENT URL < script.json
//
// The script is {task, tool, pages}. The model's last words are printed.
import { json } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

const [client, url] = process.argv.slice(2);
const { task, tool: name, pages } = await json(process.stdin);
const options = { apiKey: "made-up-key", maxRetries: 0 };
const description = "Reads one page of the log.";
const parameters = { type: "object", properties: { page: { type: "integer" } } };

async function messages() {
  const anthropic = new Anthropic({ ...options, baseURL: url });
  const messages = [{ role: "user", content: task }];
  const tools = [{ name, description, input_schema: parameters }];
  for (;;) {
    const reply = await anthropic.messages.stream({ model: "claude-opus-5-5", max_tokens: 1024, tools, messages }).finalMessage();
    const calls = reply.content.filter((block) => block.type === "tool_use");
    if (calls.length === 0) return reply.content[0].text;
    messages.push(
      { role: "assistant", content: reply.content },
      { role: "user", content: calls.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: pages[call.input.page] })) },
    );
  }
}

async function chat() {
  const openai = new OpenAI({ ...options, baseURL: `${url}/v1` });
  const messages = [{ role: "user", content: task }];
  const tools = [{ type: "function", function: { name, description, parameters } }];
  for (;;) {
    const request = { model: "gpt-5", max_completion_tokens: 1024, stream_options: { include_usage: true }, tools, messages };
    const reply = await openai.chat.completions.stream(request).finalMessage();
    if (!reply.tool_calls?.length) return reply.content;
    messages.push(reply);
    for (const call of reply.tool_calls) {
      messages.push({ role: "tool", tool_call_id: call.id, content: pages[JSON.parse(call.function.arguments).page] });
    }
  }
}

async function responses() {
  const openai = new OpenAI({ ...options, baseURL: `${url}/v1` });
  const input = [{ role: "user", content: task }];
  const tools = [{ type: "function", name, description, parameters }];
  for (;;) {
    let output;
    for await (const event of await openai.responses.create({ model: "gpt-5", max_output_tokens: 1024, store: false, stream: true, tools, input })) {
      if (event.type === "response.completed") output = event.response.output;
    }
    const calls = output.filter((item) => item.type === "function_call");
    if (calls.length === 0) return output.at(-1).content[0].text;
    input.push(...output);
    for (const call of calls) {
      input.push({ type: "function_call_output", call_id: call.call_id, output: pages[JSON.parse(call.arguments).page] });
    }
  }
}

process.stdout.write(await { messages, chat, responses }[client]());
