import { request } from "node:http";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";

const BIN = dirname(process.execPath);

/** The fields that give an agent this Node. */
export const WITH_NODE = { mounts: [dirname(BIN)], path: [BIN] };

export const inBackground = (command) => `TOOL Bash ${JSON.stringify({ command, run_in_background: true })}`;

/** A command that serves what it was sent, as JSON. It answers with the headers in `?headers=`, and echoes an upgraded socket. */
export function serveMirror(port, address = "127.0.0.1") {
  const program = `
    const { text } = require("node:stream/consumers");
    require("node:http").createServer(async (request, response) => {
      const asked = JSON.parse(new URL(request.url, "http://x").searchParams.get("headers") ?? "{}");
      const seen = { url: request.url, headers: request.headers, body: await text(request) };
      response.writeHead(200, { "content-type": "text/plain", ...asked }).end(JSON.stringify(seen));
    }).on("upgrade", (request, socket) => {
      socket.write("HTTP/1.1 101 Switching\\r\\nconnection: upgrade\\r\\nupgrade: websocket\\r\\n\\r\\n");
      socket.on("error", () => {}).pipe(socket);
    }).listen(${port}, "${address}")`;
  return `node -e '${program.replace(/\n */g, " ")}'`;
}

/** A request to a preview's address, sent to the daemon as a proxy or a browser would. Gives the socket of an upgrade. */
export function visit(tandem, url, { body = undefined, headers = {} } = {}) {
  const { host, pathname, search } = new URL(url);
  return new Promise((resolve, reject) => {
    request(tandem.url + pathname + search, { method: body ? "POST" : "GET", headers: { host, ...headers } })
      .on("response", async (answer) =>
        resolve({ status: answer.statusCode, headers: answer.headers, text: await text(answer) }),
      )
      .on("upgrade", (_, socket) => resolve({ status: 101, socket }))
      .on("error", reject)
      .end(body);
  });
}

/** Follows a link, and gives the way to make requests with its cookie. */
export async function enter(tandem, link) {
  const [cookie] = (await visit(tandem, link)).headers["set-cookie"][0].split(";");
  const { origin } = new URL(link);
  const get = (path, options = {}) =>
    visit(tandem, origin + path, { ...options, headers: { cookie, ...options.headers } });
  return Object.assign(get, { cookie, origin });
}
