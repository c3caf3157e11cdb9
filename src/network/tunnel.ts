import { once } from "node:events";
import http, { type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { isIP, type Socket } from "node:net";
import { unescape as decode } from "node:querystring";
import { type ConnectionOptions, checkServerIdentity, connect } from "node:tls";
import { deadline } from "./deadline.ts";
import { ProxyError, readProxy, type Target, TunnelForbidden, targetOf } from "./proxy-settings.ts";

/** For the proxy's answer, and again for the TLS handshake. */
const CONNECT_MS = 30_000;

export type RequestOptions = Omit<http.RequestOptions, "headers"> & { headers: OutgoingHttpHeaders };

const inBase64 = ({ username, password }: URL) =>
  username || password ? Buffer.from(`${decode(username)}:${decode(password)}`).toString("base64") : undefined;

export function credentialsOf(proxy: URL): Record<string, string> {
  const encoded = inBase64(proxy);
  return encoded ? { "proxy-authorization": `Basic ${encoded}` } : {};
}

/** What to mask in errors that an agent may read. A proxy's error page can quote a plain HTTP request with its headers. */
export function proxySecrets(): string[] {
  try {
    const proxy = readProxy("HTTP_PROXY");
    const encoded = proxy && inBase64(proxy);
    // Error pages differ in how they escape the padding.
    return encoded ? [encoded.replace(/=+$/, "")] : [];
  } catch {
    // Nothing is sent to a proxy whose address cannot be read.
    return [];
  }
}

function askProxy(proxy: URL, options: RequestOptions): http.ClientRequest {
  const { host, port, isSecure } = targetOf(proxy);
  const headers = { ...options.headers, ...credentialsOf(proxy) };
  // Node would check the proxy's certificate against the Host header.
  const servername = isIP(host) ? "" : host;
  return (isSecure ? https : http).request({ ...options, host, port, headers, servername, agent: false });
}

/** Begins a plain HTTP request by asking the proxy for the whole URL, since most allow no tunnel to port 80. */
export function requestThrough(proxy: URL, url: URL, options: RequestOptions): http.ClientRequest {
  const path = url.origin + url.pathname + url.search;
  return askProxy(proxy, { ...options, path, headers: { ...options.headers, host: url.host } });
}

/** A connection to a host, through a proxy. */
export async function openTunnel(proxy: URL, { host, port }: Omit<Target, "isSecure">, signal?: AbortSignal) {
  const authority = `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
  const fault = (what: string, Fault = ProxyError) => new Fault(`the proxy ${proxy.host} ${what}`);
  const request = askProxy(proxy, { method: "CONNECT", path: authority, headers: { host: authority } });
  request.on("error", () => {}).end();
  const limit = deadline(CONNECT_MS, signal);
  const [{ statusCode = 0 }, socket, head] = (await once(request, "connect", { signal: limit }).catch((error) => {
    request.destroy();
    signal?.throwIfAborted();
    throw fault(limit.aborted ? "does not answer" : `cannot be used: ${error.code}`);
  })) as [IncomingMessage, Socket, Buffer];
  // Whoever uses the socket hears of its faults. One that comes before that must not end the daemon.
  socket.on("error", () => {});
  if (statusCode < 200 || statusCode > 299) {
    socket.destroy();
    if (statusCode === 407) throw fault("wants a valid user name and password");
    throw fault(`answers ${statusCode} for ${authority}`, statusCode === 403 ? TunnelForbidden : ProxyError);
  }
  // Some servers speak first.
  if (head.length > 0) socket.unshift(head);
  return socket.setNoDelay().setKeepAlive(true, 60_000);
}

/** Opens a tunnel, with TLS inside it if the target is secure. */
export async function connectThrough(proxy: URL, target: Target, signal?: AbortSignal): Promise<Socket> {
  const socket = await openTunnel(proxy, target, signal);
  return target.isSecure ? startTls(socket, target.host, signal) : socket;
}

/** Starts TLS on an open socket, and resolves once the server has proved that it is `host`. */
export async function startTls(socket: Socket, host: string, signal?: AbortSignal, options?: ConnectionOptions) {
  const secured = connect({
    ...options,
    socket,
    servername: isIP(host) ? undefined : host,
    checkServerIdentity: (_name, certificate) => checkServerIdentity(host, certificate),
  }).on("error", () => {});
  await once(secured, "secureConnect", { signal: deadline(CONNECT_MS, signal) }).catch((error) => {
    secured.destroy();
    throw Object.assign(error, { hasBadCertificate: Boolean(secured.authorizationError) });
  });
  return secured;
}
