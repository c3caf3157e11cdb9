import { hash, randomBytes } from "node:crypto";
import { FIRST_OWNER } from "../core/audience.ts";
import { ignoring, TandemError } from "../core/errors.ts";
import type { Person } from "../core/person.ts";
import type { AccessRules, Invitation } from "../core/ports/access.ts";
import type { Channel, Received, Transport } from "../core/ports/channel.ts";
import { partyOf } from "../core/ports/channel.ts";
import { oneLine } from "../core/text.ts";
import type { Rules } from "./access-rules.ts";
import type { Calls } from "./calls.ts";
import type { ChatPeople } from "./chat-people.ts";
import type { Host } from "./host.ts";

const LIFE_MS = 3600_000;
const MOST_REQUESTS = 10;
const MOST_REPLIES = 2;
const WELCOME = "You are paired. Write away, or send `/help`.";
const WELCOME_MEMBER = `${WELCOME} Other people here do not see your chat, but the owner can read what their machine stores. \`/memory\` says whether this agent has one memory for everyone.`;
const TAKEN =
  "That link is for someone else, and this account already belongs to another person. The link is still good.";

type Invite = { expiresAt: string; person?: string };
type Request = AccessRules["requests"][number] & { replies: number };

interface PairingDeps {
  transport: Transport;
  channel: Channel;
  host: Host;
  calls: Calls;
  accounts: ChatPeople;
  rules(): Promise<Rules>;
  /** Admits an account, and changes the channel's state `alongside`. Gives whose it is. */
  grantTo(id: string, grant: { name?: string; person?: string }, alongside?: Record<string, unknown>): Promise<Person>;
  requireFitting(id: string, nameOrId: string): Promise<Person>;
}

/** The two ways onto a bot's list: a code that a stranger gives to the owner, and a link that the owner gives out. */
export function createPairing({
  transport,
  channel,
  host,
  calls,
  accounts,
  rules,
  grantTo,
  requireFitting,
}: PairingDeps) {
  const { state, isGroup } = host;
  const howToPair = transport.ignoresStrangers
    ? `Let someone in with \`tandem channel allow ${host.name} ADDRESS\`.`
    : channel.invitation
      ? `Open the link from \`tandem channel invite ${host.name}\`.`
      : `Write to it, and give the code that it answers to \`tandem channel pair ${host.name}\`.`;
  const inAnHour = () => new Date(Date.now() + LIFE_MS).toISOString();
  const inviteKey = (code: string) => `invite:${hash("sha256", code)}`;

  /** Forgets those that have run out. */
  async function unexpired<Value extends { expiresAt: string }>(prefix: string): Promise<Value[]> {
    const all = [...(await state.list<Value>(prefix))];
    const expired = all.filter(([, { expiresAt }]) => Date.parse(expiresAt) <= Date.now());
    if (expired.length > 0) await state.set(Object.fromEntries(expired.map(([key]) => [prefix + key, undefined])));
    return all.filter((entry) => !expired.includes(entry)).map(([, value]) => value);
  }

  const welcome = (id: string, { role }: Person) =>
    host.say(
      id,
      { group: "This group is paired. Mention me, or reply to me.", owner: WELCOME, member: WELCOME_MEMBER }[role],
    );

  /** Answers the sender if `code` is an open invitation, and says whether it was. */
  async function redeem(code: string, { id, name }: Received["from"]): Promise<boolean> {
    const invite = await state.get<Invite>(inviteKey(code));
    if (!invite || Date.parse(invite.expiresAt) <= Date.now()) return false;
    const { person } = invite;
    if (person && !(await accounts.require(person).catch(ignoring("not_found", "conflict")))) return false;
    // An owner who tries out a member's link must not hand over their own chat.
    if (person && ((await accounts.holderOf(id))?.id ?? person) !== person) await host.say(id, TAKEN);
    else await welcome(id, await grantTo(id, { name, person }, { [inviteKey(code)]: undefined }));
    return true;
  }

  /** Tells a stranger, or a group, its pairing code. Whoever keeps writing hears nothing more. */
  async function requestPairing(chat: string, givenName: string): Promise<void> {
    const [id, name] = [partyOf(chat), oneLine(givenName, 80)];
    const old = (await unexpired<Request>("request:")).find((request) => request.id === id);
    if (old && old.replies >= MOST_REPLIES) return;
    const code = old?.code ?? randomBytes(3).toString("hex");
    const request = old ?? { id, name, code, isGroup: isGroup(id), expiresAt: inAnHour(), replies: 0 };
    if (!(await host.setIfRoom("request:", id, { ...request, replies: request.replies + 1 }, MOST_REQUESTS))) return;
    const text = `This bot is private, so no agent has seen that. To be let in, give its owner this pairing code: \`${code}\``;
    await host.say(chat, text);
  }

  const requests = async () => (await unexpired<Request>("request:")).map(({ replies: _, ...request }) => request);

  async function decide(code: string, isAllowed: boolean, person?: string) {
    const request = (await requests()).find((one) => one.code === code.trim().toLowerCase());
    if (!request)
      throw new TandemError("not_found", `No pairing request has the code "${code}". A code lasts an hour.`);
    const holder = isAllowed ? await grantTo(request.id, { name: request.name, person }) : undefined;
    await (holder ? welcome(request.id, holder) : state.set({ [`request:${request.id}`]: undefined }));
    return { request, holder };
  }

  /** A link that admits the first account to open it. */
  async function invite(nameOrId?: string): Promise<Invitation> {
    const isFirst = (await rules()).people.length === 0 && (await accounts.isNextTheOwner());
    const whose = nameOrId ?? (isFirst ? FIRST_OWNER : undefined);
    const person = whose === undefined ? undefined : await requireFitting("", whose);
    const [code, expiresAt] = [randomBytes(18).toString("base64url"), inAnHour()];
    const link = await channel.invitation?.(code).catch(calls.explain);
    if (!link) throw new TandemError("invalid_request", `${transport.service} has no links. ${howToPair}`);
    await unexpired("invite:");
    await state.set({ [inviteKey(code)]: { expiresAt, person: person?.id } });
    const whom =
      person?.id === FIRST_OWNER
        ? "your own account, so do not pass it on"
        : person
          ? `one account of ${person.name}`
          : "one person";
    const hint = `Open the link in ${transport.service} and ${link.step}. It pairs ${whom}. It lasts an hour.`;
    return { url: link.url, hint, expiresAt };
  }

  return { howToPair, requests, requestPairing, decide, invite, redeem };
}
