import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { WebSocketServer } from "ws";

/** What a correct client never does. It is refused, and listed in `violations`. */
export class Violation extends Error {}

/**
 * A hosted service on loopback. `serve` makes a Response of each Request, or gives "disconnect" to break off once the
 * call has taken effect. `onSocket` gets each WebSocket. `publish` gives the address under which its clients know it.
 */
export async function startFakeServer(serve, onSocket, publish = (url) => url) {
  const violations = [];
  const server = createServer(async (incoming, outgoing) => {
    try {
      const { method, headers } = incoming;
      const body = await buffer(incoming);
      const answer = await serve(
        new Request(url + incoming.url, { method, headers, body: body.length > 0 ? body : undefined }),
      );
      if (answer === "disconnect") return incoming.socket.destroy();
      outgoing.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.bytes());
    } catch (error) {
      if (!incoming.readableAborted) violations.push(error instanceof Violation ? error.message : error.stack);
      outgoing.writeHead(400).end();
    }
  });
  const sockets = new WebSocketServer({ server }).on("connection", (socket, request) =>
    onSocket(
      socket.on("error", () => {}),
      new URL(url + request.url),
    ),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const url = publish(`http://127.0.0.1:${port}`);

  function unplug() {
    for (const socket of sockets.clients) socket.terminate();
    server.close().closeAllConnections();
  }

  return {
    ...{ url, violations, socketUrl: url.replace("http", "ws") },
    /** Refuses connections, as a dead network does, until `plugIn`. */
    unplug,
    plugIn: () => once(server.listen(port, "127.0.0.1"), "listening"),
    [Symbol.dispose]: unplug,
  };
}
