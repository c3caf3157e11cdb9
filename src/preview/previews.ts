import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { isGroup } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { Thread } from "../core/message.ts";
import type { WebServers } from "../core/ports/preview.ts";
import type { TurnRunner } from "../core/ports/turn.ts";
import { type Principal, personOf } from "../core/principal.ts";
import { type Addresses, nameOf, placePreview, usualBase } from "./addresses.ts";
import { createEntrance, isWebSocket, OPENING_PATH, type Pass } from "./entrance.ts";
import { createProxy, type PreviewProxy } from "./proxy.ts";

type Place = Pick<Thread, "id" | "audience">;

/** Whose link it is. With an `id`, it also ends with that sign-in or token. */
type Holder = Pick<Principal, "id" | "expiresAt" | "person" | "scopes"> & {
  /** For a link that is sent to a chat. It also ends when that chat is shut out, or someone leaves it. */
  chat?: { departure: string | undefined };
};

interface PreviewsDeps extends Addresses {
  runner: Pick<TurnRunner, "webServersOf">;
  /** The name of the cookie that holds a sign-in to the app. */
  appCookie: string;
  isSignedIn(id: string): Promise<boolean>;
  mayWrite(person: string, threadId: string): Promise<boolean>;
  isChatIntact(threadId: string, departure: string | undefined): Promise<boolean>;
}

/** One server in one sandbox, from its first link until that sandbox ends. */
interface Site {
  proxy: PreviewProxy;
  /** By holder and origin. */
  passes: Map<string, Pass>;
  /** Its own port on the host, if it has needed one. */
  ownPort?: Promise<number>;
}

export type Previews = ReturnType<typeof createPreviews>;

/** Gives out links to the web servers in this machine's sandboxes. Links end with their sandbox, so none is stored. */
export function createPreviews(deps: PreviewsDeps) {
  const { runner, url, host } = deps;
  const sites = new WeakMap<WebServers, Map<number, Site>>();
  const passes = new Map<string, Pass>();
  const entrance = createEntrance({ appCookie: deps.appCookie, findPass: (key) => passes.get(key) });

  function siteOf(servers: WebServers, port: number): Site {
    const byPort = sites.get(servers) ?? new Map<number, Site>();
    const known = byPort.get(port);
    if (known) return known;
    const site: Site = { proxy: createProxy(servers, port), passes: new Map() };
    sites.set(servers, byPort.set(port, site));
    servers.ended.then(() => {
      for (const { key } of site.passes.values()) passes.delete(key);
      site.proxy.close();
    });
    return site;
  }

  async function listenUntil(ended: Promise<unknown>): Promise<number> {
    const server = createServer({ shouldUpgradeCallback: isWebSocket }, entrance.onRequest).on(
      "upgrade",
      entrance.onUpgrade,
    );
    await once(server.listen(0, host), "listening");
    ended.then(() => server.close().closeAllConnections());
    return (server.address() as AddressInfo).port;
  }

  async function isValid(holder: Holder, threadId: string): Promise<boolean> {
    const { id, expiresAt, chat } = holder;
    if ((expiresAt && Date.parse(expiresAt) <= Date.now()) || (id && !(await deps.isSignedIn(id)))) return false;
    if (chat && !(await deps.isChatIntact(threadId, chat.departure))) return false;
    return deps.mayWrite(personOf(holder), threadId);
  }

  const portsOf = (threadId: string) => runner.webServersOf(threadId)?.ports() ?? [];

  /** `base` is where the holder reaches the app. Throws, naming the fix, if there can be no link. */
  async function linkTo(thread: Place, port: number, holder: Holder, base?: URL): Promise<string> {
    const servers = runner.webServersOf(thread.id);
    if (!url || !servers) throw new TandemError("not_found", "That server has ended. Ask the agent to start it again.");
    const [name, addresses] = [nameOf(thread.id, port), { ...deps, url }];
    const isShared = isGroup(thread.audience) || thread.audience !== personOf(holder);
    const placing = placePreview(name, base ?? usualBase(addresses), addresses, isShared);
    const site = siteOf(servers, port);
    if ("hostname" in placing) site.ownPort ??= listenUntil(servers.ended);
    const origin = "origin" in placing ? placing.origin : `http://${placing.hostname}:${await site.ownPort}`;

    const whose = JSON.stringify([holder.id, holder.expiresAt, holder.chat, personOf(holder), origin]);
    let pass = site.passes.get(whose);
    if (!pass) {
      const key = randomBytes(24).toString("hex");
      pass = { key, name, origin, proxy: site.proxy, isValid: () => isValid(holder, thread.id) };
      site.passes.set(whose, pass);
      passes.set(key, pass);
    }
    return `${origin}${OPENING_PATH}?key=${pass.key}`;
  }

  return {
    ...entrance,
    portsOf,

    /** Each of a thread's servers, with the holder's link to it, or else the reason why there is none. */
    list: (thread: Place, holder: Holder, base?: URL): Promise<{ port: number; url?: string; problem?: string }[]> =>
      Array.fromAsync(portsOf(thread.id), (port) =>
        linkTo(thread, port, holder, base).then(
          (url) => ({ port, url }),
          (error) => (error instanceof TandemError ? { port, problem: error.message } : Promise.reject(error)),
        ),
      ),
  };
}
