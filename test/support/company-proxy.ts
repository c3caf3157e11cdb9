import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { TLSSocket } from "node:tls";
import { createAuthority } from "../../src/gateway/secrets/certificates.ts";
import { scratchFolder } from "./scratch.ts";

export const PROXY_PASSWORD = "p@ss:w/rd";
const CREDENTIALS = `Basic ${Buffer.from(`corp\\ada:${PROXY_PASSWORD}`).toString("base64")}`;

/**
 * A company's proxy. It wants a password, tunnels only to the `ports` that it allows, and opens TLS with an authority
 * of its own. The servers that it publishes have names that only it can look up.
 */
export async function startCompanyProxy() {
  const folder = scratchFolder();
  const authority = await createAuthority("A test's company");
  const keys = await authority.issue(["*.outside.test"]);
  const authorityFile = join(folder.path, "company.pem");
  writeFileSync(authorityFile, authority.certificate);
  const [portsByName, tunnels] = [new Map(), new Set()];

  function refusalOf({ headers }, { hostname }) {
    if (headers["proxy-authorization"] !== CREDENTIALS) return 407;
    return portsByName.has(hostname) ? undefined : 503;
  }

  const server = createServer((incoming, outgoing) => {
    const url = new URL(incoming.url);
    proxy.asked.push(`${incoming.method} ${url.host}`);
    const status = refusalOf(incoming, url);
    if (status) return outgoing.writeHead(status).end();
    const [port, { method, headers }] = [portsByName.get(url.hostname), incoming];
    const onward = request({ host: "127.0.0.1", port, path: url.pathname + url.search, method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  server.on("connect", (incoming, socket) => {
    proxy.asked.push(`CONNECT ${incoming.url}`);
    tunnels.add(socket.on("error", () => {}));
    const url = new URL(`tcp://${incoming.url}`);
    const status = refusalOf(incoming, url) ?? (proxy.ports.includes(Number(url.port)) ? undefined : 403);
    if (status) return socket.end(`HTTP/1.1 ${status} Refused\r\nContent-Length: 0\r\n\r\n`);
    socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
    const [client, onward] = [
      new TLSSocket(socket, { isServer: true, ...keys }),
      connect(portsByName.get(url.hostname), "127.0.0.1"),
    ];
    for (const end of [client, onward]) tunnels.add(end.on("error", () => socket.destroy()));
    client.pipe(onward).pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${server.address().port}`;
  const url = `http://corp%5Cada:${encodeURIComponent(PROXY_PASSWORD)}@${host}`;

  const proxy = {
    ...{ host, ports: [443], asked: [] },
    env: { HTTPS_PROXY: url, HTTP_PROXY: url, NODE_EXTRA_CA_CERTS: authorityFile },
    /** Gives a function that turns a server's address on loopback into its public one. */
    publish:
      (name, scheme = "https") =>
      (address) => {
        portsByName.set(`${name}.outside.test`, Number(new URL(address).port));
        return `${scheme}://${name}.outside.test`;
      },
    /** Ends every tunnel, as a proxy does when it restarts. */
    cut() {
      for (const socket of tunnels) socket.destroy();
    },
    [Symbol.dispose]() {
      proxy.cut();
      server.close().closeAllConnections();
      folder[Symbol.dispose]();
    },
  };
  return proxy;
}
