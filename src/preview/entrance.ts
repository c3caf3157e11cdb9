import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { cookiesIn, isFromElsewhere } from "./headers.ts";
import { endWith, type PreviewProxy } from "./proxy.ts";

/** The one path of a preview's origin that its server never sees. */
export const OPENING_PATH = "/.tandem/open";

const RECHECK_MS = 500;

/** Someone's way into one preview. Its key is in their link, and then in their browser's cookie. */
export interface Pass {
  key: string;
  name: string;
  origin: string;
  proxy: PreviewProxy;
  /** Whether its holder still has access. */
  isValid(): Promise<boolean>;
}

interface Refusal {
  status: number;
  text: string;
}

const NO_PASS: Refusal = {
  status: 403,
  text: "This preview has ended, or this browser has no valid link to it. Open it from its thread, or send /preview there.",
};
const FROM_ELSEWHERE: Refusal = { status: 403, text: "Pages from other origins may not use this preview." };
const BESIDE_SIGN_IN: Refusal = {
  status: 409,
  text: "This browser is signed in to Tandem at this address, so no preview is served here. Sign out there, or open the preview from there.",
};
const NO_ANSWER: Refusal = {
  status: 502,
  text: "The agent's server does not answer. Reload if it is restarting, or ask the agent to start it again.",
};

const cookieName = ({ name, origin }: Pass) => `${origin.startsWith("https:") ? "__Host-" : ""}tandem_${name}`;

/** Lets in the requests that carry a valid pass, and cuts them off when it no longer is. */
export function createEntrance({
  findPass,
  appCookie,
}: {
  findPass(key: string): Pass | undefined;
  appCookie: string;
}) {
  const inUse = new Map<Pass, { open: Set<Duplex | ServerResponse>; timer: NodeJS.Timeout }>();
  const holds = async (pass: Pass) => findPass(pass.key) === pass && (await pass.isValid().catch(() => false));

  async function admit(incoming: IncomingMessage, keyInLink?: string): Promise<Pass | Refusal> {
    const cookies = cookiesIn(incoming.headers).map((cookie) => cookie.split("="));
    // Where the browser holds the app's sign-in, the agent's page could overwrite that cookie.
    if (cookies.some(([name]) => name === appCookie)) return BESIDE_SIGN_IN;
    const passes = keyInLink
      ? [findPass(keyInLink)]
      : cookies.map(([name, key = ""]) => [findPass(key)].find((pass) => pass && name === cookieName(pass)));
    const pass = passes.find((one) => one && new URL(one.origin).host === incoming.headers.host?.toLowerCase());
    if (!pass || !(await holds(pass))) return NO_PASS;
    return !keyInLink && isFromElsewhere(incoming, pass.origin) ? FROM_ELSEWHERE : pass;
  }

  /** Ends a connection once its pass is no longer valid. The signal aborts when it has ended, for whatever reason. */
  function watch(pass: Pass, connection: Duplex | ServerResponse): AbortSignal {
    if (connection.destroyed) return AbortSignal.abort();
    const recheck = async () => {
      if (!(await holds(pass))) for (const one of use.open) one.destroy();
    };
    const use = inUse.get(pass) ?? { open: new Set(), timer: setInterval(recheck, RECHECK_MS).unref() };
    inUse.set(pass, use);
    use.open.add(connection);
    const closed = new AbortController();
    connection.once("close", () => {
      // A response also closes when it is complete, and its connection to the server is then used again.
      if (!("req" in connection && connection.writableFinished)) closed.abort();
      use.open.delete(connection);
      if (use.open.size > 0) return;
      clearInterval(use.timer);
      inUse.delete(pass);
    });
    return closed.signal;
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path, query] = (incoming.url ?? "").split("?");
    const isOpening = path === OPENING_PATH;
    const pass = await admit(incoming, (isOpening && new URLSearchParams(query).get("key")) || undefined);
    if ("status" in pass) return refuse(response, pass);
    if (!isOpening) return pass.proxy.serve(incoming, response, pass.origin, watch(pass, response));
    const secure = pass.origin.startsWith("https:") ? "; Secure" : "";
    response
      .writeHead(302, {
        location: "/",
        "set-cookie": `${cookieName(pass)}=${pass.key}; Path=/; HttpOnly; SameSite=Lax${secure}`,
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
      })
      .end();
  }

  async function upgrade(incoming: IncomingMessage, socket: Duplex): Promise<void> {
    const pass = await admit(incoming);
    if ("status" in pass) return endWith(socket, pass.status);
    await pass.proxy.upgrade(incoming, socket, pass.origin, watch(pass, socket));
  }

  return {
    onRequest: (incoming: IncomingMessage, response: ServerResponse): void =>
      void serve(incoming, response).catch(() =>
        response.headersSent ? response.destroy() : refuse(response, NO_ANSWER),
      ),

    onUpgrade(incoming: IncomingMessage, socket: Duplex, head: Buffer): void {
      socket.on("error", () => socket.destroy()).unshift(head);
      upgrade(incoming, socket).catch(() => endWith(socket, NO_ANSWER.status));
    },
  };
}

function refuse(response: ServerResponse, { status, text }: Refusal): void {
  response
    .writeHead(status, { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store" })
    .end(`${text}\n`);
}

export const isWebSocket = ({ method, headers }: IncomingMessage) =>
  method === "GET" && headers.upgrade?.toLowerCase() === "websocket";
