import { addedChannels, hasLostAgent } from "../agents/routing.ts";
import type { Accept } from "../conversations/accept.ts";
import { ignoring, RetryLater, TandemError } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import { partyOf } from "../core/ports/channel.ts";
import { assignAdvice } from "../core/reasons.ts";
import { mayWriteTo } from "./access-rules.ts";
import type { Channels } from "./admin.ts";
import { oldestBot } from "./chat-people.ts";
import { listDeliveries } from "./deliveries.ts";
import { currentFaults, faultKey } from "./faults.ts";
import { createInbound } from "./inbound.ts";
import { createOpener, type OpenChannel } from "./opening.ts";
import { createOutbound, type OutboundDeps } from "./outbound.ts";

type Target = { chat?: string; messageId: string };

export type ChannelRuntime = ReturnType<typeof createChannelRuntime>;

/** Runs the lanes of channels, says how each is doing, and lets the owner and an attached client use them. */
export function createChannelRuntime(deps: OutboundDeps & { channels: Channels; accept: Accept }) {
  const { db, channels } = deps;
  const stopping = new AbortController();
  const opener = createOpener(deps, stopping.signal);
  const inbound = createInbound(deps, opener);

  async function able<Ability extends "edit" | "react" | "download">(name: string, ability: Ability, words: string) {
    await channels.require(name);
    const found = await opener.find(name);
    const act = found?.channel[ability];
    if (act) return { ...found, act };
    throw new TandemError("invalid_request", `The transport of ${name} cannot ${words}. Send a reply instead.`);
  }

  async function status(name: string): Promise<Finding[]> {
    const ofTransport = await opener.find(name).then(statusOf, (error): Finding[] => {
      if (!(error instanceof RetryLater)) throw error;
      return [{ check: `channel ${name}`, status: "fail", detail: error.message }];
    });
    if (!(await hasLostAgent(db, name))) return ofTransport;
    const detail = `The agent that answered ${name} has been removed, so its messages wait.`;
    return [{ check: `agent of ${name}`, status: "fail", detail, fix: assignAdvice(name) }, ...ofTransport];
  }

  /** The bots that can be opened now. */
  async function bots(): Promise<OpenChannel[]> {
    const opened = await Array.fromAsync(await addedChannels(db), ({ name }) =>
      opener.find(name).catch(ignoring("channel_unavailable")),
    );
    return opened.flatMap((one) => (one && isBot(one) ? one : []));
  }

  return {
    workers: [...inbound.workers, createOutbound(deps, opener)],
    receive: inbound.receive,
    find: async (name: string) => (await opener.find(name))?.channel,
    status,
    deliveries: (name: string) => channels.require(name).then(() => listDeliveries(db, name)),

    /** What a channel does, as far as a list of them has to know. */
    async describe(name: string) {
      const found = await opener.find(name).catch(ignoring("channel_unavailable"));
      if (!found) return {};
      const { receive, readEvent, invitation } = found.channel;
      const hasDeliveries = Boolean(receive ?? readEvent ?? found.transport.ignoresStrangers);
      return {
        isBot: isBot(found),
        hookPath: receive && `hooks/${name}`,
        hasDeliveries,
        hasInvitations: invitation !== undefined,
      };
    },

    /** The status of every channel. */
    findings: async () => (await Array.fromAsync(await addedChannels(db), ({ name }) => status(name))).flat(),

    async access(name: string) {
      await channels.require(name);
      const found = await opener.find(name);
      if (found && isBot(found)) return found.admission.forOwner;
      const fix = found?.channel.readEvent
        ? "No person writes to it."
        : "A token says who may write to it: see `tandem token`.";
      throw new TandemError("invalid_request", `${name} is no bot. ${fix}`);
    },

    bots,

    /** Gives each admitted account, and each chat that has a thread, its person or group. */
    async assignChats(): Promise<void> {
      const all = await bots();
      const oldest = await Array.fromAsync(new Set(all.map(({ kind }) => kind)), (kind) => oldestBot(db, kind));
      // Only the oldest bot of a service can say which account is the owner's, so it goes first.
      for (const { accounts, admission } of all.sort(
        (one, other) => Number(oldest.includes(other.name)) - Number(oldest.includes(one.name)),
      ))
        await accounts.assignChats(await admission.rules());
    },

    /** False only if the bot is known to shut this chat out. A bot that is switched off keeps its replies for later. */
    async admits(name: string, chat: string): Promise<boolean> {
      const rules = await (await opener.find(name).catch(ignoring("channel_unavailable")))?.admission.rules();
      return !rules || rules.policy === "disabled" || mayWriteTo(rules, partyOf(chat));
    },

    close(graceMs: number): void {
      inbound.stopListening();
      setTimeout(() => stopping.abort(), graceMs).unref();
    },

    async edit(name: string, { chat, messageId, text }: Target & { text: string }): Promise<void> {
      const { act, calls, admission } = await able(name, "edit", "edit messages");
      await calls.call(await admission.chatFor(chat), (to) => act(to, messageId, text), { isOptional: true });
    },

    async react(name: string, { chat, messageId, emoji }: Target & { emoji: string }): Promise<void> {
      const { act, calls, admission } = await able(name, "react", "react");
      const options = { isOptional: true, isUnpaced: true };
      await calls.call(await admission.chatFor(chat), (to) => act(to, messageId, emoji), options);
    },

    async download(name: string, fileId: string) {
      const { act, calls } = await able(name, "download", "download files");
      return act(fileId).catch(calls.explain);
    },
  };
}

/** Whether people write to it, and it to them. */
const isBot = ({ transport, channel }: OpenChannel) => !transport.isScratch && channel.send !== undefined;

async function statusOf(opened: OpenChannel | undefined): Promise<Finding[]> {
  if (!opened || opened.transport.isScratch) return [];
  const { name, channel, host, admission } = opened;
  const [rules, listenFault] = [await admission.rules(), await host.state.get(faultKey())];
  const hook = channel.receive ? [{ status: "ok", detail: `It takes requests at /hooks/${name}.` } as const] : [];
  const own = ((await channel.status?.(rules)) ?? []).filter(({ status }) => !listenFault || status !== "ok");
  const all: Omit<Finding, "check">[] = [...hook, ...own, ...(await currentFaults(host.state))];
  const findings = all.map(({ status, detail, fix, link }) => ({
    check: `channel ${name}`,
    status,
    detail,
    fix,
    link,
  }));
  return [...findings, ...(isBot(opened) ? await admission.findings(rules) : [])];
}
