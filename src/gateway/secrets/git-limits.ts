import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import { type HostSecret, pathsOf, whyNotPush } from "../../core/host-secret.ts";
import { Refusal } from "../exchange.ts";
import { pickHeaders } from "../upstream.ts";

// Git's protocol over HTTP is described in gitprotocol-http(5) and gitprotocol-pack(5).

const FLUSH = "0000";
/** Enough for several thousand refs. */
const MAX_COMMAND_BYTES = 2 ** 20;
const COMMAND = /^(?:[\da-f]{40}|[\da-f]{64}) ([\da-f]{40}|[\da-f]{64}) ([^\0\n ]{1,1000})(?:\0([^\0\n]*))?\n?$/;
const SHALLOW = /^shallow [\da-f]{40,64}\n?$/;

/** Others, such as X-HTTP-Method-Override or X-Original-URL, can make a server read the request as another. */
const GIT_HEADERS = /^(accept(-encoding|-language)?|authorization|content-encoding|git-protocol|user-agent)$/;

const REQUESTS = [
  { method: "GET", rest: "/info/refs?service=git-upload-pack" },
  { method: "GET", rest: "/info/refs?service=git-receive-pack" },
  { method: "POST", rest: "/git-upload-pack", type: "application/x-git-upload-pack-request" },
  { method: "POST", rest: "/git-receive-pack", type: "application/x-git-receive-pack-request", isPush: true },
];

/** Refuses all but git's own four requests for the secret's repository, and gives the headers to send with those. */
export function limitToRepository(
  { name, repository = "" }: HostSecret,
  { method, url, headers }: { method?: string; url: URL; headers: IncomingHttpHeaders },
) {
  const known = REQUESTS.find(
    (one) => one.method === method && pathsOf(repository).some((path) => path + one.rest === url.pathname + url.search),
  );
  if (!known) throw new Refusal(403, `${name} works only for fetching and pushing ${repository} with git.`);
  if (known.isPush && headers["content-encoding"]) throw unreadable("is compressed");
  const type = known.type && { "content-type": known.type };
  return { isPush: known.isPush === true, headers: { ...pickHeaders(headers, GIT_HEADERS), ...type } };
}

export interface Push {
  /** All that has been read of the body. */
  start: Buffer;
  commands: { ref: string; deletes: boolean }[];
  capabilities: string[];
}

/** Reads the commands at the start of a push, and leaves the rest of the body unread. */
export async function readPush(body: Readable): Promise<Push> {
  const lines: string[] = [];
  let [read, at] = ["", 0];
  for await (const chunk of body.iterator({ destroyOnReturn: false })) {
    read += chunk.toString("latin1");
    for (let size = sizeAt(read, at); size !== undefined && at + size <= read.length; size = sizeAt(read, at)) {
      if (size === 0 && lines.length > 0) return { start: Buffer.from(read, "latin1"), ...parseCommands(lines) };
      if (size === 0) break;
      lines.push(read.slice(at + 4, at + size));
      at += size;
    }
    if (read.length > MAX_COMMAND_BYTES) throw new Refusal(413, "This push has too many refs. Push fewer at a time.");
  }
  // Before a large push, git tries its credential with an empty one.
  if (read === FLUSH) return { start: Buffer.from(FLUSH), commands: [], capabilities: [] };
  throw unreadable("has no whole list of commands");
}

/** The size of the packet at this place, or undefined if that has not come yet. */
function sizeAt(read: string, at: number): number | undefined {
  const digits = read.slice(at, at + 4);
  if (digits.length < 4) return undefined;
  if (!/^(?!000[1-4])[\da-f]{4}$/.test(digits)) throw unreadable("is not in git's format");
  return Number.parseInt(digits, 16);
}

function parseCommands(lines: string[]): Omit<Push, "start"> {
  const parsed = lines
    .filter((line) => !SHALLOW.test(line))
    .map((line) => {
      const [, target = "", ref, capabilities = ""] = COMMAND.exec(line) ?? [];
      if (!ref) throw unreadable(line.startsWith("push-cert") ? "is signed" : "has an unknown command");
      return { command: { ref, deletes: /^0+$/.test(target) }, capabilities: capabilities.split(/\s/) };
    });
  if (parsed.length === 0) throw unreadable("has no commands");
  return { commands: parsed.map((one) => one.command), capabilities: parsed.flatMap((one) => one.capabilities) };
}

function unreadable(why: string): Refusal {
  return new Refusal(403, `This push ${why}, so Tandem cannot check it. Use a plain \`git push\`.`);
}

/** If the secrets forbid any part of a push, the answer with which git shows why beside each ref. Nothing is pushed then. */
export function rejectionOf(secrets: HostSecret[], { commands, capabilities }: Push): Buffer | undefined {
  // A forge takes options as orders, such as to merge the branch or to make the repository public.
  const options = capabilities.some((one) => /^push-options(=|$)/.test(one));
  const reasons = commands.map(({ ref, deletes }) =>
    secrets
      .map((secret) => (options ? `${secret.name} takes no push options` : whyNotPush(secret, ref, deletes)))
      .find(Boolean),
  );
  if (!reasons.some(Boolean)) return undefined;
  const statuses = commands.map(
    ({ ref }, at) => `ng ${ref} ${reasons[at] ?? "another ref of this push was refused"}\n`,
  );
  const report = [...["unpack ok\n", ...statuses].map(packet), FLUSH];
  const inBands = capabilities.includes("side-band-64k");
  return Buffer.from((inBands ? [...report.map((one) => packet(`\x01${one}`)), FLUSH] : report).join(""), "latin1");
}

const packet = (text: string) => (text.length + 4).toString(16).padStart(4, "0") + text;
