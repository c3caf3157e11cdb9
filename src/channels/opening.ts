import { messageOf, RetryLater, TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import type { Channel, Transport } from "../core/ports/channel.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Channels, Setup } from "./admin.ts";
import { type Admission, createAdmission } from "./admission.ts";
import { type Calls, createCalls } from "./calls.ts";
import { createHost, type Host, type HostDeps } from "./host.ts";

/** Saving the channel has its work go on at once. */
const REOPEN_MS = 10_000;

/** A channel on this machine: its transport's end, and ours. */
export interface OpenChannel {
  name: string;
  /** The name of its transport. */
  kind: string;
  transport: Transport;
  channel: Channel;
  host: Host;
  admission: Admission;
  calls: Calls;
}

export interface OpeningDeps extends HostDeps {
  channels: Pick<Channels, "setupOf">;
  credentials: Pick<Credentials, "unreadable">;
}

export type Opener = ReturnType<typeof createOpener>;

/** Opens channels, and keeps each until its set-up changes. One that cannot be opened throws `RetryLater`. */
export function createOpener(deps: OpeningDeps, stopping: AbortSignal) {
  const opened = new Map<string, { stamp: string; opening: Promise<OpenChannel> }>();

  async function openAnew(name: string, { kind, transport }: Setup, config: object): Promise<OpenChannel> {
    const host = createHost(deps, name, stopping);
    const channel = await transport.open(parse(transport.config, config, "Its config"), host);
    const [admission, calls] = [createAdmission(transport, channel, host), createCalls(transport, channel, host)];
    return { name, kind, transport, channel, host, admission, calls };
  }

  /** Nothing for a vault channel. The stored set-up is read each time, since another machine may have changed it. */
  async function find(name: string): Promise<OpenChannel | undefined> {
    const setup = await deps.channels.setupOf(name);
    if (!setup) return void opened.delete(name);
    const config = { ...setup.defaults, ...setup.config, ...setup.secrets };
    const stamp = JSON.stringify([setup.kind, config]);
    if (opened.get(name)?.stamp !== stamp) opened.set(name, { stamp, opening: openAnew(name, setup, config) });
    return opened.get(name)?.opening.catch(async (error) => {
      opened.delete(name);
      const lost = (await deps.credentials.unreadable()).find(({ key }) => key.kind === "channel" && key.name === name);
      const why = `The channel cannot be opened, so its work waits. Mend it with \`tandem channel add ${name}\`: ${messageOf(error)}`;
      throw new RetryLater(lost?.message ?? why, new Date(Date.now() + REOPEN_MS));
    });
  }

  async function open(name: string): Promise<OpenChannel> {
    const found = await find(name);
    if (found) return found;
    throw new TandemError("unknown_channel", `The channel ${name} was removed, or no longer has a transport.`);
  }

  return { find, open };
}
