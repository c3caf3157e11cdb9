import { hash, randomBytes } from "node:crypto";
import { z } from "zod";
import { messageOf, TandemError } from "../core/errors.ts";
import { parse } from "../core/parse.ts";
import type { Access, AccessPolicy, AccessRules, Grant } from "../core/ports/access.ts";
import type { ChannelHost } from "../core/ports/channel.ts";
import { type FileRules, readAccessFile, telegramId } from "../transports/telegram/access-file.ts";
import { isGroup } from "../transports/telegram/address.ts";
import type { Rules } from "../transports/telegram/rules.ts";
import { faultKey } from "./faults.ts";

const LIFE_MS = 3600_000;
const MOST_REQUESTS = 10;
const MOST_REPLIES = 2;
const WELCOME = "You are paired. Write away, or send `/help`.";

const Entry = z.object({ id: telegramId, allowFrom: z.array(telegramId).optional() });

type Allowed = Grant & { since: string };
type Request = AccessRules["requests"][number] & { replies: number };

export interface AccessDeps {
  host: ChannelHost;
  /** Where an access file would be. */
  file: string;
  username(): Promise<string>;
}

export type TelegramAccess = ReturnType<typeof createAccess>;

/** Who may write to a bot: what the owner has stored, and what an access file adds. Each entry is a key of its own. */
export function createAccess({ host, file, username }: AccessDeps) {
  const { state } = host;
  const inAnHour = () => new Date(Date.now() + LIFE_MS).toISOString();
  const inviteKey = (code: string) => `invite:${hash("sha256", code)}`;

  async function rules(): Promise<Rules> {
    const stored = [...(await state.list<Allowed>("allowed:"))].sort(([, a], [, b]) => a.since.localeCompare(b.since));
    const people = stored.filter(([id]) => !isGroup(id)).map(([id, { name }]) => ({ id, name }));
    const groups = stored
      .filter(([id]) => isGroup(id))
      .map(([id, { name, requireMention = true, allowFrom = [] }]) => ({ id, name, requireMention, allowFrom }));
    let read: FileRules | undefined;
    try {
      read = await readAccessFile(file);
    } catch (error) {
      return { policy: "disabled", people, groups, fileError: messageOf(error) };
    }
    const moves = await state.list<number>("moved:");
    const moved = (read?.groups ?? []).map((group) => ({ ...group, id: String(moves.get(group.id) ?? group.id) }));
    const policy = await state.get<AccessPolicy>("policy");
    return {
      file: read,
      policy: policy === "disabled" ? policy : (read?.policy ?? policy ?? "pairing"),
      // Pairing someone must not take the owner's place from the person whom the file names first.
      people: [...(read?.people ?? []), ...people],
      groups: [...groups, ...moved],
    };
  }

  /** Forgets those that have run out. */
  async function unexpired<Value extends { expiresAt: string }>(prefix: string): Promise<Value[]> {
    const all = [...(await state.list<Value>(prefix))];
    const expired = all.filter(([, { expiresAt }]) => Date.parse(expiresAt) <= Date.now());
    if (expired.length > 0) await state.set(Object.fromEntries(expired.map(([key]) => [prefix + key, undefined])));
    return all.filter((entry) => !expired.includes(entry)).map(([, value]) => value);
  }

  async function admit(id: string, grant: Grant, alongside: Record<string, unknown> = {}): Promise<void> {
    const old = (await state.get<Allowed>(`allowed:${id}`)) ?? { since: new Date().toISOString() };
    const given = Object.fromEntries(Object.entries(grant).filter(([, value]) => value !== undefined));
    await state.set({ ...alongside, [`allowed:${id}`]: { ...old, ...given }, [`request:${id}`]: undefined });
    await host.resume();
  }

  async function refuseIfInFile(what: string, isThere: (read: FileRules) => boolean): Promise<void> {
    const read = (await rules()).file;
    if (read && isThere(read)) throw new TandemError("conflict", `${what} is set in ${file}. Change it there.`);
  }

  const forOwner: Access = {
    async read() {
      const { policy, people, groups, file: read, fileError } = await rules();
      const requests = (await unexpired<Request>("request:")).map(({ replies: _, ...request }) => request);
      return { policy, people, groups, requests, file: read || fileError ? file : undefined };
    },

    async setPolicy(policy) {
      if (policy !== "disabled") await refuseIfInFile('"dmPolicy"', (read) => (read.policy ?? policy) !== policy);
      await state.set({ policy });
      await host.resume();
    },

    async allow(given, grant) {
      const { id, allowFrom } = parse(Entry, { id: given, ...grant }, "The entry");
      if (!isGroup(id) && (allowFrom || grant.requireMention !== undefined))
        throw new TandemError("invalid_request", `${id} is a person. Only a group, whose id is negative, has rules.`);
      await admit(id, { ...grant, allowFrom });
    },

    async revoke(given) {
      const { id } = parse(Entry, { id: given }, "The entry");
      const wasStored = (await state.get(`allowed:${id}`)) !== undefined;
      await state.set({ [`allowed:${id}`]: undefined, [faultKey(id)]: undefined });
      await host.resume();
      await refuseIfInFile(id, ({ people, groups }) => [...people, ...groups].some((entry) => entry.id === id));
      return wasStored;
    },

    async decide(code, isAllowed) {
      const request = (await unexpired<Request>("request:")).find((one) => one.code === code.trim().toLowerCase());
      if (!request)
        throw new TandemError("not_found", `No pairing request has the code "${code}". A code lasts an hour.`);
      const { replies: _, ...decided } = request;
      if (isAllowed) {
        await admit(request.id, { name: request.name });
        await host.say(request.id, request.isGroup ? "This group is paired. Mention me, or reply to me." : WELCOME);
      } else {
        await state.set({ [`request:${request.id}`]: undefined });
      }
      return decided;
    },

    async invite() {
      const [code, expiresAt] = [randomBytes(18).toString("base64url"), inAnHour()];
      const url = `https://t.me/${await username()}?start=${code}`;
      await unexpired("invite:");
      await state.set({ [inviteKey(code)]: { expiresAt } });
      return { url, expiresAt };
    },
  };

  return {
    forOwner,
    rules,

    /** Admits the person if `code` is an open invitation, and says whether it was. */
    async redeem(code: string, id: string, name: string): Promise<boolean> {
      const invite = await state.get<{ expiresAt: string }>(inviteKey(code));
      if (!invite || Date.parse(invite.expiresAt) <= Date.now()) return false;
      await admit(id, { name }, { [inviteKey(code)]: undefined });
      await host.say(id, WELCOME);
      return true;
    },

    /** Tells a stranger, or a group, its pairing code. Whoever keeps writing hears nothing more. */
    async requestPairing(id: string, name: string, chat: string): Promise<void> {
      const requests = await unexpired<Request>("request:");
      const old = requests.find((request) => request.id === id);
      if (old ? old.replies >= MOST_REPLIES : requests.length >= MOST_REQUESTS) return;
      const code = old?.code ?? randomBytes(3).toString("hex");
      const request = old ?? { id, name, code, isGroup: isGroup(id), expiresAt: inAnHour(), replies: 0 };
      // Strangers write in lanes of their own, so the count above can be out of date.
      if (!(await state.setIfRoom("request:", id, { ...request, replies: request.replies + 1 }, MOST_REQUESTS))) return;
      await host.say(
        chat,
        `This bot is private, so no agent has seen that. To be let in, give its owner this pairing code: \`${code}\``,
      );
    },

    /** A group that became a supergroup keeps its rules and its thread. */
    async migrate(from: number, to: number): Promise<void> {
      await host.moveChat(String(from), String(to));
      const allowed = await state.get(`allowed:${from}`);
      const entry = allowed ? { [`allowed:${from}`]: undefined, [`allowed:${to}`]: allowed } : {};
      await state.set({ ...entry, [`moved:${from}`]: to, [faultKey(from)]: undefined });
    },
  };
}
