import { IncomingMessage, ServerResponse } from "node:http";
import { Socket } from "node:net";
import type Provider from "oidc-provider";

/** Without Origin, the provider adds no CORS header. */
const PASSED_HEADERS = ["accept", "authorization", "content-type", "cookie"];

/** A request as Node's server would hand it over, had it come straight to the issuer's own address. */
export function nodeExchange(issuer: string, request: Request, body = ""): [IncomingMessage, ServerResponse] {
  const { host, protocol, origin } = new URL(issuer);
  const { pathname, search } = new URL(request.url);
  const incoming = Object.assign(new IncomingMessage(new Socket()), {
    method: request.method,
    url: pathname.replace(/^\/agent(?=\/)/, "") + search,
    // Express's name for a mount path, which the provider puts before its own.
    baseUrl: issuer.slice(origin.length),
    complete: true,
    headers: {
      ...Object.fromEntries([...request.headers].filter(([name]) => PASSED_HEADERS.includes(name))),
      host,
      "x-forwarded-proto": protocol.slice(0, -1),
      "content-length": String(Buffer.byteLength(body)),
    },
  });
  incoming.push(body);
  incoming.push(null);
  return [incoming, new ServerResponse(incoming)];
}

/** Has the provider, which is a Koa app, answer a `Request`. */
export async function answer(provider: Provider, request: Request, body?: string): Promise<Response> {
  const [incoming, outgoing] = nodeExchange(provider.issuer, request, body);
  let text: string | undefined;
  function end(whole?: string): void {
    text = whole;
  }
  await provider.callback()(incoming, Object.assign(outgoing, { end }));
  const headers = Object.entries(outgoing.getHeaders()).flatMap(([name, values]) =>
    [values].flat().map((value): [string, string] => [name, String(value)]),
  );
  return new Response(text, { status: outgoing.statusCode, headers });
}
