import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import { proxyFor, targetOf } from "./proxy-settings.ts";
import { connectThrough } from "./tunnel.ts";

/**
 * Gives the address at which to open one WebSocket, for a library that cannot be told of a proxy. Behind a proxy, that
 * is a secret address on loopback which leads through it. A query that the library adds is passed on.
 */
export async function relayWebSocket(address: string, signal: AbortSignal): Promise<{ url: string } & Disposable> {
  const destination = new URL(address);
  const proxy = proxyFor(targetOf(destination));
  if (!proxy) return { url: address, [Symbol.dispose]() {} };

  await using opened = new AsyncDisposableStack();
  const server = opened.adopt(
    await connectThrough(proxy, targetOf(destination), signal),
    (socket) => void socket.destroy(),
  );
  const secret = `/${randomUUID()}`;
  const relay = createServer((_, response) => response.writeHead(404).end());
  relay.on("upgrade", ({ url = "", headers }, client) => {
    if (!relay.listening || !url.startsWith(secret)) return client.destroy();
    relay.close();
    const lines = Object.entries({ ...headers, host: destination.host }).map(([name, value]) => `${name}: ${value}`);
    server.write([`GET ${destination.pathname}${url.slice(secret.length)} HTTP/1.1`, ...lines, "", ""].join("\r\n"));
    // Both ends see a fault as a connection that has closed.
    pipeline(client, server, client).catch(() => {});
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  opened.move();
  return {
    url: `ws://127.0.0.1:${(relay.address() as AddressInfo).port}${secret}`,
    [Symbol.dispose]() {
      relay.close().closeAllConnections();
      server.destroy();
    },
  };
}
