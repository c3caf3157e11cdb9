import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { createBot } from "./bot.ts";
import { Refusal, Violation } from "./strictness.ts";

const JSON_FIELDS = ["caption_entities", "reply_markup", "reply_parameters"];

/** A fake Bot API server on loopback, with any number of bots. `violations` lists what a correct client never does. */
export async function startTelegram() {
  const bots = [];
  const violations = [];

  async function serve(request, response) {
    const [, isFile, token, rest] = /^\/(file\/)?bot([^/]+)\/(.+)$/.exec(request.url) ?? [];
    const body = await buffer(request);
    const bot = bots.find((one) => one.token === token);
    if (!bot) throw new Refusal(401, "Unauthorized");
    const call = { method: isFile ? "download" : rest, args: await argsOf(request, body), at: Date.now() };
    bot.calls.push(call);
    const order = await bot.intercept?.(call);
    const file = isFile && bot.files.get(rest.replace("files/", ""));
    if (file) return response.end(file);
    if (!bot.methods[call.method]) throw new Refusal(404, "Not Found");
    const result = (await bot.methods[call.method](call.args)) ?? true;
    if (order === "disconnect") request.socket.destroy();
    else response.end(JSON.stringify({ ok: true, result }));
  }

  const server = createServer((request, response) => {
    response.setHeader("content-type", "application/json");
    serve(request, response).catch((error) => {
      const isOurs = error instanceof Violation || !(error instanceof Refusal || request.readableAborted);
      if (isOurs) violations.push(error.message);
      const { code, message: description, parameters } = error instanceof Refusal ? error : new Refusal(500, "Broken");
      response.writeHead(code).end(JSON.stringify({ ok: false, error_code: code, description, parameters }));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const unplug = () => void server.close().closeAllConnections();

  return {
    url: `http://127.0.0.1:${port}`,
    violations,
    addBot: () => bots[bots.push(createBot(7_000_001 + bots.length)) - 1],
    /** Refuses connections, as a dead network does, until `plugIn`. */
    unplug,
    plugIn: () => once(server.listen(port, "127.0.0.1"), "listening"),
    [Symbol.dispose]: unplug,
  };
}

async function argsOf(request, body) {
  const type = request.headers["content-type"] ?? "";
  if (!type.startsWith("multipart/")) return body.length > 0 ? JSON.parse(body) : {};
  // Telegram takes the unquoted parameters that grammY writes. Node's parser does not.
  const quoted = body
    .toString("latin1")
    .replace(/^(content-disposition:form-data);(name="[^"]+")(?:;filename=(.*))?(?=\r\n)/gm, (_, head, name, file) =>
      [head, name, ...(file ? [`filename="${file}"`] : [])].join("; "),
    );
  const form = await new Response(Buffer.from(quoted, "latin1"), { headers: { "content-type": type } }).formData();
  const read = (name, value) => {
    if (typeof value !== "string") return value;
    if (JSON_FIELDS.includes(name)) return JSON.parse(value);
    return name !== "caption" && value.startsWith("attach://") ? form.get(value.slice(9)) : value;
  };
  return Object.fromEntries([...form].map(([name, value]) => [name, read(name, value)]));
}
