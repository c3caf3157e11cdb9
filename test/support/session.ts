import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { callTool } from "../../src/demo/moves.ts";

/**
 * The official SDK's client on this transport. `pushes` and `verdicts` collect what it is told, `call` gives a tool's
 * answer as JSON, and `refusal` the error of a call that must fail.
 */
export async function sdkSession(transport, options) {
  const client = new Client({ name: "test-client", version: "1" }, options);
  const told = { "notifications/claude/channel": [], "notifications/claude/channel/permission": [] };
  client.fallbackNotificationHandler = async ({ method, params }) => void told[method].push(params);
  await client.connect(transport);

  async function call(name, input, mustFail, callOptions) {
    const { isError = false, content } = await client.callTool({ name, arguments: input }, callOptions);
    if (isError !== mustFail) throw new Error(`${name} answered ${content[0].text}`);
    return JSON.parse(content[0].text);
  }

  return {
    ...{ client, transport },
    pushes: told["notifications/claude/channel"],
    verdicts: told["notifications/claude/channel/permission"],
    call: (name, input = {}, callOptions = {}) => call(name, input, false, callOptions),
    refusal: (name, input = {}) => call(name, input, true),
    ask: (request_id, tool_name = "Bash") =>
      client.notification({
        method: "notifications/claude/channel/permission_request",
        params: { request_id, tool_name, description: "List the files", input_preview: '{"command":"ls"}' },
      }),
    [Symbol.asyncDispose]: () => client.close(),
  };
}

/** An `sdkSession` on a channel's MCP endpoint. It follows the daemon to its new port after a restart. */
export async function attach(tandem, channel, { scope = "agent:read agent:write", token, ...options } = {}) {
  const authorization = `Bearer ${token ?? (await tandem.mint(scope, { channel }))}`;
  const path = `/agent/mcp/${channel}`;
  const transport = new StreamableHTTPClientTransport(new URL(tandem.url + path), {
    requestInit: { headers: { authorization } },
    fetch: (_, init) => fetch(tandem.url + path, init),
    reconnectionOptions: {
      ...{ initialReconnectionDelay: 100, maxReconnectionDelay: 100 },
      ...{ reconnectionDelayGrowFactor: 1, maxRetries: 600 },
    },
  });
  return sdkSession(transport, options);
}

/** Collects the events of a stream, each as `{event, id, data}`. `hasEnded` is set when the daemon ends it. */
export async function follow(tandem, path, headers = { authorization: `Bearer ${tandem.token}` }) {
  const leaving = new AbortController();
  const response = await fetch(tandem.url + path, { headers, signal: leaving.signal });
  if (!response.ok) throw new Error(`GET ${path}: ${response.status} ${await response.text()}`);
  const stream = { events: [], hasEnded: false, [Symbol.dispose]: () => leaving.abort() };
  const write = ({ event, id, data }) => void stream.events.push({ event, id, data: JSON.parse(data) });
  response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .pipeTo(new WritableStream({ write, close: () => void Object.assign(stream, { hasEnded: true }) }))
    .catch(() => {});
  return stream;
}

/**
 * Has an `ownClaude` wait for one message and answer it, in one run. The model's part is scripted here, since the
 * reply needs the id that `next-message` gave. Gives `{code, output}`.
 */
export function answerOnce(tandem, claude, { onWait, onClaim } = {}) {
  tandem.model.direct = async ({ afterTool, body }) => {
    if (!afterTool) {
      onWait?.();
      return callTool("mcp__agent__next-message", { wait: 100 });
    }
    const { content } = body.messages
      .findLast(({ role }) => role === "user")
      .content.find(({ type }) => type === "tool_result");
    const { text, inReplyTo } = JSON.parse(content[0].text ?? content);
    if (!inReplyTo) return undefined;
    await onClaim?.();
    return callTool("mcp__agent__reply", { text: `You said: ${text}`, inReplyTo });
  };
  return claude.run(["-p", "Answer one message.", "--allowedTools", "mcp__agent"]);
}
