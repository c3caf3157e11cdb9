import { z } from "zod";
import { TandemError } from "../../core/errors.ts";
import { addresseesOf, textField } from "../../core/ports/vault.ts";
import { noteKey } from "../../core/ports/vaults.ts";
import { audiencesOf, hasScope, type Principal } from "../../core/principal.ts";
import { MAX } from "../../vault/capacity.ts";
import { ok, type Route, route } from "../route.ts";
import { checkChannel } from "../router.ts";
import type { Uses } from "../services.ts";

const CLOSED = ["archived", "archive", "done", "dropped", "closed"];

const ref = z.string().min(1).max(MAX.pathLength);
const Note = z.object({
  id: ref.optional(),
  path: ref.nullish(),
  metadata: z.record(z.string(), z.unknown()).default({}),
  updatedAt: z.iso.datetime().optional().catch(undefined),
});
const event = <Shape extends z.ZodType>(note: Shape) => z.object({ vault: z.string().optional(), note });

// A vault writes the `content`, `metadata` and `attachments` of an answer into its note, so no answer has those.
const webhook = { scope: "public", maxBodyBytes: MAX.requestBytes } as const;

/** A webhook is only a hint to look at a vault: what it says of a note is never taken for the note. */
export function webhookRoutes(services: Uses<"vaults" | "definitions" | "channels" | "control">): Route[] {
  const { vaults, definitions, channels, control } = services;
  /** The vaults that a caller may speak for: those whose secret it has, or all with the scope `agent:send`. */
  async function callerOf({ headers, url }: Request, principal: Principal) {
    const authorization = headers.get("authorization");
    const secret =
      authorization?.replace(/^Bearer +/i, "") ??
      new URL(url).searchParams.get("secret") ??
      headers.get("x-channel-webhook-secret");
    const holders = secret && principal.scopes.length === 0 ? await vaults.holdersOf(secret) : [];
    if (holders.length > 0) return { names: holders, isTrigger: true };
    if (hasScope(principal, "agent:send"))
      return { names: (await vaults.names()).map(({ vault }) => vault), isTrigger: false };
    const fix = "Give it a token with the scope agent:send, or the URL from `tandem vault webhook NAME`.";
    if (principal.scopes.length === 0)
      throw new TandemError("unauthorized", `This webhook is not authenticated. ${fix}`);
    throw new TandemError("insufficient_scope", `This token may not send. ${fix}`, { granted: principal.scopes });
  }

  /** Resolves to the vaults that are being looked at, and the way to wait for that. */
  async function hint(request: Request, principal: Principal, named: string | undefined, noteRef: string) {
    const caller = await callerOf(request, principal);
    const meant = (await vaults.names()).filter(
      (one) => named === undefined || [one.vault, one.remoteName].includes(named),
    );
    const names = caller.names.filter((name) => meant.some((one) => one.vault === name));
    return { names, looked: await vaults.hint(names, noteRef, caller) };
  }

  /** Whether one of `keys` names a channel in one of these vaults. */
  async function isRouted(names: string[], keys: string[]): Promise<boolean> {
    return (await Array.fromAsync(keys, channels.vaultOf)).some((vault) => vault && names.includes(vault));
  }

  const reload = (path: string, summary: string) =>
    route(`POST ${path}`, {
      ...webhook,
      summary,
      body: event(Note.refine((note) => note.id ?? note.path, 'needs an "id" or a "path"')),
      answer: ok({ reloaded: z.enum(["instantiated", "deregistered", "skipped"]) }),
      async handle({ request, principal, body: { vault, note } }) {
        const before = await definitions.agents();
        const { names, looked } = await hint(request, principal, vault, note.id ?? note.path ?? "");
        await looked();
        const ids = await Array.fromAsync(
          names,
          async (name) =>
            note.id ??
            (
              await vaults
                .get(name)
                .get(note.path ?? "")
                .catch(() => undefined)
            )?.id,
        );
        const keys = names.map((name, at) => noteKey(name, ids[at] ?? ""));
        const serves = (agents: typeof before) => agents.some(({ definitionId }) => keys.includes(definitionId));
        const reloaded = serves(await definitions.agents())
          ? "instantiated"
          : serves(before)
            ? "deregistered"
            : "skipped";
        return { ok: true, reloaded } as const;
      },
    });

  const routes = [
    route("POST /api/vault/inbound", {
      ...webhook,
      summary: "A vault has a new message. Takes agent:send, or the vault's webhook secret",
      body: event(Note.required({ id: true })),
      async handle({ request, principal, body: { vault, note } }) {
        const keys = addresseesOf(note.metadata);
        if (keys.length === 0) throw new TandemError("invalid_request", `"note.metadata.agent" is required.`);
        checkChannel(
          principal,
          keys.find((key) => key === principal.channel),
        );
        const { names, looked } = await hint(request, principal, vault, note.id);
        // The agent's definition may be as new as the message.
        if (!(await isRouted(names, keys))) await looked();
        if (await isRouted(names, keys)) return { ok: true };
        throw new TandemError("unauthorized", "No agent or channel of that name is open to this caller.");
      },
    }),
    reload("/api/vault/agent-def", "A definition has changed. Takes agent:send, or the vault's webhook secret"),
    reload("/api/vault/agent-thread", "A thread note has changed. Takes agent:send, or the vault's webhook secret"),
    route("POST /api/vault/thread-status", {
      ...webhook,
      summary: "A thread was closed: cancel what waits in it. Takes agent:send, or the vault's webhook secret",
      body: event(Note),
      answer: ok({ torn_down: z.boolean() }),
      async handle({ request, principal, body: { note } }) {
        const thread = textField(note.metadata, "thread");
        if (!thread) throw new TandemError("invalid_request", `"note.metadata.thread" is required.`);
        if (!CLOSED.includes(textField(note.metadata, "status")?.toLowerCase() ?? ""))
          return { ok: true, torn_down: false };
        const { names } = await callerOf(request, principal);
        // A repeat of this webhook spares what has been sent since.
        const isEarlier = (sentAt: string) => note.updatedAt === undefined || sentAt <= note.updatedAt;
        const cancelled = await control.cancelWaiting(
          audiencesOf(principal),
          thread,
          ({ vault, channel, created_at }) =>
            names.includes(vault) && (principal.channel ?? channel) === channel && isEarlier(created_at),
        );
        return { ok: true, torn_down: cancelled > 0 };
      },
    }),
  ];

  // The router would read the body of a public route before anyone has been asked who they are.
  return routes.map((inner) => ({
    ...inner,
    async respond(context, principal) {
      await callerOf(context.req.raw, principal);
      return inner.respond(context, principal);
    },
  }));
}
