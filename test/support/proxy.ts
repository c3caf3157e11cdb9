import { once } from "node:events";
import { createServer, request } from "node:http";

/** A reverse proxy on loopback that serves `target()` under `prefix`. It adds the headers in `added`. While `isDown`, it answers 502. */
export async function startProxy(target, prefix, added = {}) {
  const server = createServer((incoming, outgoing) => {
    const isOurs = incoming.url.startsWith(`${prefix}/`);
    if (!isOurs) proxy.strays.push(incoming.url);
    const refuse = (status) => (outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(status).end());
    if (!isOurs || proxy.isDown) return refuse(isOurs ? 502 : 404);
    const [method, headers] = [incoming.method, { ...incoming.headers, ...added }];
    const upstream = request(target() + incoming.url.slice(prefix.length), { method, headers }, (answer) => {
      answer.on("error", () => refuse(502));
      if (proxy.losesAnswerTo?.test(incoming.url)) return refuse(504);
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    incoming.pipe(upstream.on("error", () => refuse(502)));
    outgoing.on("close", () => upstream.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const proxy = {
    url: `http://127.0.0.1:${server.address().port}${prefix}`,
    /** The requests that missed the prefix. */
    strays: [],
    isDown: false,
    /** Requests that match this reach the daemon, but their answers do not come back. */
    losesAnswerTo: undefined,
    cut() {
      proxy.isDown = true;
      server.closeAllConnections();
    },
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
  return proxy;
}
