import { messageOf, RetryLater, TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import type { Channel, Transport } from "../core/ports/channel.ts";
import type { Channels } from "./admin.ts";
import { type Admission, createAdmission } from "./admission.ts";
import { type Calls, createCalls } from "./calls.ts";
import { type ChatPeople, createChatPeople } from "./chat-people.ts";
import { createHost, type Host, type HostDeps } from "./host.ts";

/** How long work waits for a channel that cannot be opened. Saving the channel ends the wait. */
const REOPEN_MS = 10_000;
const notYet = (why: string) => new RetryLater(why, new Date(Date.now() + REOPEN_MS));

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
  accounts: ChatPeople;
}

export type Opener = ReturnType<typeof createOpener>;

/** Opens channels, and keeps each until its set-up changes. One that cannot be opened throws `RetryLater`. */
export function createOpener(deps: HostDeps & { channels: Channels }, stopping: AbortSignal) {
  const opened = new Map<string, { stamp: string; opening: Promise<OpenChannel> }>();

  async function openAnew(name: string, kind: string, transport: Transport, config: object): Promise<OpenChannel> {
    const host = createHost(deps, name, stopping, transport.groupPrefix);
    const channel = await transport.open(parse(transport.config, config, "Its config"), host);
    const calls = createCalls(transport, channel, host);
    const accounts = createChatPeople(deps, name, kind);
    const admission = createAdmission({ transport, channel, host, calls, accounts });
    return { name, kind, transport, channel, host, calls, accounts, admission };
  }

  /** Undefined for a vault channel. The stored set-up is read each time, since another machine may have changed it. */
  async function find(name: string): Promise<OpenChannel | undefined> {
    const setup = await deps.channels.setupOf(name);
    if (!setup) return void opened.delete(name);
    if ("unreadable" in setup) throw notYet(setup.unreadable.message);
    const { kind, transport, defaults, fields } = setup;
    const stamp = JSON.stringify([kind, fields]);
    if (opened.get(name)?.stamp !== stamp)
      opened.set(name, { stamp, opening: openAnew(name, kind, transport, { ...defaults, ...fields }) });
    return opened.get(name)?.opening.catch((error) => {
      opened.delete(name);
      const fix = `Check its set-up with \`tandem channel add ${name}\``;
      throw notYet(`The channel cannot be opened, so its work waits. ${fix}. The cause: ${messageOf(error)}`);
    });
  }

  async function open(name: string): Promise<OpenChannel> {
    const found = await find(name);
    if (found) return found;
    throw new TandemError("unknown_channel", `The channel ${name} was removed, or no longer has a transport.`);
  }

  return { find, open };
}
