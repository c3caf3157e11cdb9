import { z } from "zod";
import { NOT_LISTED } from "../approvals/approvals.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { messageOf, RetryLater, TandemError } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import { parse } from "../core/parse.ts";
import { labelOf, type Person } from "../core/person.ts";
import type { AccessFile, AccessPolicy, AccessRules } from "../core/ports/access.ts";
import type { Channel, Received, Transport } from "../core/ports/channel.ts";
import { partyOf } from "../core/ports/channel.ts";
import { admittedEntry, shutOutEntry } from "../db/revoked.ts";
import { judge, mayWriteTo, type Rules } from "./access-rules.ts";
import type { Calls } from "./calls.ts";
import type { ChatPeople } from "./chat-people.ts";
import { faultKey } from "./faults.ts";
import type { Host } from "./host.ts";
import { createPairing } from "./pairing.ts";

/** How often waiting replies read the access file again, since nothing tells us when it changes. */
const RECHECK_MS = 15_000;
const SHUT_OUT = "The bot's access file is invalid, so that was not taken. `tandem doctor` says why.";
const ANY_ID = z.string().regex(/^[^\s:\p{C}]{1,200}$/u, "must be an id, with no space or colon");

/** `person` says whose account it is, by name. Without it, a new account is a new member's. */
type Grant = { person?: string; name?: string; requireMention?: boolean; allowFrom?: string[] };
type Allowed = Omit<Grant, "person"> & { since: string };
interface AdmissionDeps {
  transport: Transport;
  channel: Channel;
  host: Host;
  calls: Calls;
  accounts: ChatPeople;
}

export type Admission = ReturnType<typeof createAdmission>;

/** Who may write to a bot, and where it may write: what the owner has stored, and what an access file adds. */
export function createAdmission({ transport, channel, host, calls, accounts }: AdmissionDeps) {
  const { state, isGroup } = host;
  const file = channel.accessFile?.path;
  const Id = transport.id ?? ANY_ID;
  const Entry = z.object({ id: Id, allowFrom: z.array(Id).optional() });
  const pairing = createPairing({ transport, channel, host, calls, accounts, rules, grantTo, requireFitting });
  const { howToPair } = pairing;

  async function rules(): Promise<Rules> {
    const stored = [...(await state.list<Allowed>("allowed:"))].sort(([, a], [, b]) => a.since.localeCompare(b.since));
    const people = stored.filter(([id]) => !isGroup(id)).map(([id, { name }]) => ({ id, name }));
    const groups = stored
      .filter(([id]) => isGroup(id))
      .map(([id, { name, requireMention = true, allowFrom = [] }]) => ({ id, name, requireMention, allowFrom }));
    let read: AccessFile | undefined;
    try {
      read = await channel.accessFile?.read();
    } catch (error) {
      return { isGroup, policy: "disabled", people, groups, fileError: messageOf(error) };
    }
    const moves = await state.list("moved:");
    const moved = (read?.groups ?? []).map((group) => ({ ...group, id: String(moves.get(group.id) ?? group.id) }));
    const policy = await state.get<AccessPolicy>("policy");
    return {
      isGroup,
      file: read,
      policy: policy === "disabled" ? policy : (read?.policy ?? policy ?? "pairing"),
      // Pairing someone must not take the owner's place from the person whom the file names first.
      people: [...(read?.people ?? []), ...people],
      groups: [...groups, ...moved],
    };
  }

  async function grantTo(
    id: string,
    { person, ...grant }: Grant,
    alongside: Record<string, unknown> = {},
  ): Promise<Person> {
    const chosen = person === undefined ? undefined : await requireFitting(id, person);
    const old = (await state.get<Allowed>(`allowed:${id}`)) ?? { since: new Date().toISOString() };
    const given = Object.fromEntries(Object.entries(grant).filter(([, value]) => value !== undefined));
    const now = await rules();
    await accounts.identifyAll(now);
    // Known first and admitted second, so that no message in between is taken for someone else's.
    const listed = isGroup(id) ? now : { ...now, people: [...now.people, { id }] };
    const holder = await accounts.identify(listed, { id, name: grant.name, person: chosen?.id });
    await accounts.require(holder.id);
    await state.set({ ...alongside, ...admittedEntry(id, { ...old, ...given }), [`request:${id}`]: undefined });
    await host.resume();
    return holder;
  }

  async function requireFitting(id: string, nameOrId: string): Promise<Person> {
    const person = await accounts.require(nameOrId);
    if (isGroup(id) === (person.role === "group")) return person;
    throw new TandemError(
      "invalid_request",
      `A group's chat cannot be a person's, nor the other way round. Leave out "person".`,
    );
  }

  async function refuseIfInFile(what: string, isThere: (read: AccessFile) => boolean): Promise<void> {
    const read = (await rules()).file;
    if (read && isThere(read)) throw new TandemError("conflict", `${what} is set in ${file}. Change it there.`);
  }

  const forOwner = {
    async read(): Promise<AccessRules> {
      const now = await rules();
      const { policy, file: read, fileError } = now;
      const holders = await accounts.identifyAll(now);
      const named = <Entry extends { id: string }>(entry: Entry) => {
        const holder = holders.get(entry.id);
        return { ...entry, person: holder && labelOf(holder) };
      };
      const [people, groups] = [now.people.map(named), now.groups.map(named)];
      const requests = await pairing.requests();
      const hasInvitations = channel.invitation !== undefined;
      return {
        policy,
        people,
        groups,
        requests,
        hasInvitations,
        isNextTheOwner: await accounts.isNextTheOwner(),
        file: read || fileError ? file : undefined,
      };
    },

    async setPolicy(policy: Exclude<AccessPolicy, "open">): Promise<void> {
      if (policy !== "disabled") await refuseIfInFile('"dmPolicy"', (read) => (read.policy ?? policy) !== policy);
      await state.set({ policy });
      await host.resume();
    },

    /** Admits a person or a group, or changes its entry. */
    async allow(given: string, grant: Grant): Promise<Person> {
      const { id, allowFrom } = parse(Entry, { id: given, ...grant }, "The entry");
      if (!isGroup(id) && (allowFrom || grant.requireMention !== undefined))
        throw new TandemError("invalid_request", `${id} is a person. Only a group has rules.`);
      return grantTo(id, { ...grant, allowFrom });
    },

    /** Says whether there was such an entry. */
    async revoke(given: string): Promise<boolean> {
      const { id } = parse(Entry, { id: given }, "The entry");
      const wasStored = (await state.get(`allowed:${id}`)) !== undefined;
      await state.set({ ...shutOutEntry(id), [faultKey(id)]: undefined });
      await host.resume();
      await refuseIfInFile(id, ({ people, groups }) => [...people, ...groups].some((entry) => entry.id === id));
      return wasStored;
    },

    decide: pairing.decide,
    invite: pairing.invite,
  };

  /** What the sender of a message may do. Undefined if no agent is to see it, and then any answer has been given. */
  async function admit(chat: string, { from, group, invitation, button }: Received) {
    const [now, party] = [await rules(), partyOf(chat)];
    const verdict = judge(now, party, from.id);
    const patterns = now.file?.mentionPatterns ?? [];
    const isAddressed =
      !isGroup(party) || group?.isMentioned || group?.words?.some((one) => patterns.some((each) => each.test(one)));
    if (button) {
      if (verdict.is !== "admitted") return void button.answer?.(NOT_LISTED);
    } else {
      if (now.fileError && now.people.some(({ id }) => id === party)) return void (await host.say(chat, SHUT_OUT));
      if (invitation && !isGroup(party) && now.policy !== "disabled" && (await pairing.redeem(invitation, from)))
        return;
      if (verdict.is === "unknown" && isAddressed && !transport.ignoresStrangers)
        await pairing.requestPairing(chat, (group ?? from).name);
      if (verdict.is !== "admitted" || (verdict.requireMention && !isAddressed)) return;
    }
    await accounts.identifyAll(now);
    if ((await accounts.wasRemoved(party)) || (await accounts.wasRemoved(from.id))) return undefined;
    const audience = await accounts.identify(now, { id: party, name: (group ?? from).name });
    const person = (isGroup(party) && (await accounts.holderOf(from.id))) || audience;
    if (audience.removedAt || person.removedAt) return undefined;

    return { audience, person, mayApprove: verdict.mayApprove, isAddressed, ackReaction: now.file?.ackReaction };
  }

  /** The chat to write to, by default that of `audience`. Throws unless the bot may write there now. */
  async function chatFor(chat?: string, audience = FIRST_OWNER): Promise<string> {
    if (transport.isScratch && audience === FIRST_OWNER) return "";
    const now = await rules();
    const later = new Date(Date.now() + RECHECK_MS);
    if (now.fileError) throw new RetryLater(`${file} is invalid. Replies wait until it is mended.`, later);
    if (now.policy === "disabled") throw new RetryLater("The bot is switched off. Replies wait until it is on.", later);
    const chosen = chat ?? (await accounts.partyFor(now, audience));
    if (chosen === undefined)
      throw new TandemError(
        "forbidden",
        now.people.length === 0
          ? `Nobody is paired with the bot. ${howToPair}`
          : `Whoever this is for has no chat with the bot. \`tandem person link NAME --channel ${host.name}\` pairs one.`,
      );
    if (!Id.safeParse(partyOf(chosen)).success)
      throw new TandemError("invalid_request", `"chat_id" must be as in an inbound message's meta.`);
    const party = partyOf(await host.currentChat(chosen));
    if (mayWriteTo(now, party)) return chosen;
    throw new TandemError(
      "forbidden",
      `Chat ${party} is not allowed to use the bot, so the bot does not write there. \`tandem channel access ${host.name}\` shows who is.`,
    );
  }

  /** What the owner should know about who is admitted, and who asks to be. */
  async function findings({ fileError, policy, people, groups }: Rules): Promise<Finding[]> {
    const found: Finding[] = [];
    const add = (status: Finding["status"], detail: string, fix: string, check = "channel") =>
      found.push({ check: `${check} ${host.name}`, status, detail, fix });
    if (fileError) {
      add("fail", `${file} is invalid, so nobody is admitted. ${fileError}`, "Mend the file, or remove it.");
    } else if (policy === "disabled") {
      add(
        "warn",
        "The bot is switched off: nobody is admitted.",
        `Run \`tandem channel policy ${host.name} pairing\`.`,
      );
    } else if (policy === "open") {
      const detail = `Anyone on ${transport.service} can use this bot, at your cost.`;
      add("warn", detail, `Set "dmPolicy" to "allowlist" in ${file}.`);
    } else if (people.length + groups.length === 0) {
      add("warn", `Nobody is ${transport.ignoresStrangers ? "let in" : "paired"} yet.`, howToPair);
    }
    for (const { id, name, code, isGroup } of await pairing.requests()) {
      // The name is a stranger's own, and must not pass for a command of ours.
      const detail = `${isGroup ? "The group " : ""}${name}, id ${id}, asks to be let in.`.replaceAll("`", "'");
      add("warn", detail, `If you know them, run \`tandem channel pair ${host.name} ${code}\`.`, "pairing");
    }
    return found;
  }

  return { forOwner, rules, admit, chatFor, findings };
}
