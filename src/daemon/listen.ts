import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { type AddressInfo, createServer as createSocketServer, type Server as SocketServer } from "node:net";
import { hasCode, messageOf, TandemError } from "../core/errors.ts";
import { isTerminalUpgrade } from "../http/terminal-socket.ts";
import { isPreviewHost } from "../preview/addresses.ts";
import { isWebSocket } from "../preview/entrance.ts";
import type { Config } from "./config.ts";

const LOOPBACK = "127.0.0.1";
const EVERY_ADDRESS = ["0.0.0.0", "::"];

/** Listens on `host`, and always on loopback, where commands, a hub and attached clients look for the daemon. */
export async function listen({ port, host = LOOPBACK, previewUrl }: Pick<Config, "port" | "host" | "previewUrl">) {
  using open = new DisposableStack();
  const server: Server = createServer({
    shouldUpgradeCallback: (incoming) =>
      isPreviewHost(incoming.headers.host, previewUrl) ? isWebSocket(incoming) : isTerminalUpgrade(incoming),
  });
  const first = EVERY_ADDRESS.includes(host) ? host : LOOPBACK;
  await bind(server, port, first);
  open.defer(() => server.close().closeAllConnections());
  const bound = (server.address() as AddressInfo).port;

  const outer = createSocketServer({ allowHalfOpen: true, noDelay: true }, (socket) =>
    server.emit("connection", socket),
  );
  if (host !== first) await bind(outer, bound, host);
  const takeNoMore = () => void [server, outer].map((one) => one.close());
  open.defer(takeNoMore);

  const owned = open.move();
  return { server, url: `http://${LOOPBACK}:${bound}`, takeNoMore, [Symbol.dispose]: () => owned.dispose() };
}

async function bind(server: SocketServer, port: number, host: string): Promise<void> {
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    if (hasCode(error, "EADDRNOTAVAIL", "EAFNOSUPPORT", "EINVAL")) {
      throw new TandemError("invalid_config", `${host} is not an address of this machine. Give --host one that is.`);
    }
    const cause = hasCode(error, "EADDRINUSE")
      ? "is taken. Stop the program that has it, or"
      : `cannot be used (${messageOf(error)});`;
    throw new TandemError("port_taken", `Port ${port} ${cause} set PORT to another.`);
  }
}
