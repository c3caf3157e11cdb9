import { Agent, type Dispatcher, Pool, ProxyAgent } from "undici";
import { proxyFor, targetOf } from "./proxy-settings.ts";
import { connectThrough, credentialsOf } from "./tunnel.ts";

/** What `fetch` and undici's WebSocket need in order to go through the proxy. */
export const createDispatcher = () => new Agent({ factory: (origin, options) => poolFor(new URL(origin), options) });

function poolFor(origin: URL, options: Pool.Options): Dispatcher {
  const target = targetOf(origin);
  const proxy = proxyFor(target);
  if (!proxy) return new Pool(origin, options);
  // Given credentials in the URL, undici throws at a % in the password, and leaves out a user who has no password.
  if (!target.isSecure) return new ProxyAgent({ uri: proxy.origin, headers: credentialsOf(proxy), proxyTunnel: false });
  return new Pool(origin, {
    ...options,
    connect: (_, done) =>
      void connectThrough(proxy, target).then(
        (socket) => done(null, socket),
        (error) => done(error, null),
      ),
  });
}
