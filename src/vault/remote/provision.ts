import { z } from "zod";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import { MIRRORS, TAGS, type TagDeclaration } from "../../core/ports/vault.ts";
import type { Triggers } from "../../core/ports/vaults.ts";
import type { RemoteVault } from "./vault.ts";
import { ifThere } from "./wire.ts";

const declared = (tag: string, parent: string, description: string, ...indexed: string[]): TagDeclaration => ({
  tag,
  description,
  parent_names: [parent],
  ...(indexed.length > 0 && {
    fields: Object.fromEntries(indexed.map((field) => [field, { type: "string", indexed: true }])),
  }),
});

const DECLARATIONS = [
  { tag: "agent", description: "Notes that define agents and record their work." },
  declared(TAGS.definition, "agent", "An agent. The text is its system prompt."),
  declared(TAGS.message, "agent", "A message to or from an agent.", "agent"),
  declared(TAGS.inbound, TAGS.message, 'A message to the agent that "agent" names, which answers it.'),
  declared(TAGS.outbound, TAGS.message, "An agent's reply."),
  declared(TAGS.job, "agent", "A message that is sent on a schedule.", "agent", "enabled", "lastStatus"),
  declared(
    TAGS.thread,
    "agent",
    "A conversation. The text is its standing instructions.",
    "agent",
    "status",
    "definition",
    "mode",
  ),
];

/** A trigger fires once for each note, so only the first edit of a definition is announced. */
const TRIGGERS = [
  {
    name: "tandem_inbound",
    event: "created",
    route: "inbound",
    when: { tags: [TAGS.inbound], missing_metadata: [MIRRORS] },
  },
  { name: "tandem_definition", event: "created", route: "agent-def", when: { tags: [TAGS.definition] } },
  { name: "tandem_edit", event: "updated", route: "agent-def", when: { tags: [TAGS.definition] } },
  { name: "tandem_thread", event: "created", route: "agent-thread", when: { tags: [TAGS.thread], has_content: true } },
];

/** Where a vault can call Tandem. */
export interface Webhook {
  /** Ends in a slash. */
  base: string;
  secret: string;
}

export const webhookUrl = (base: string, route: string) => `${base}api/vault/${route}`;

/** Declares Tandem's tags and registers its triggers. Tandem works without either, so a refusal is only reported. */
export async function provision(
  vault: RemoteVault,
  webhook: Webhook | undefined,
): Promise<{ triggers: Triggers; warning?: string }> {
  try {
    for (const declaration of DECLARATIONS) await vault.declareTag(declaration);
  } catch (error) {
    if (hasCode(error, "vault_unavailable") && !needOf(error)) throw error;
    return { triggers: await register(vault, webhook), warning: `Its tags could not be declared. ${messageOf(error)}` };
  }
  return { triggers: await register(vault, webhook) };
}

async function register({ wire }: RemoteVault, webhook: Webhook | undefined): Promise<Triggers> {
  if (!webhook) return "no-address";
  try {
    for (const { name, event, route, when } of TRIGGERS) {
      const action = { webhook: webhookUrl(webhook.base, route), send: "json", auth: { bearer: webhook.secret } };
      await wire.json("POST", "/triggers", z.unknown(), {
        body: { name, events: [event], when, action },
        asAdmin: true,
      });
    }
    return "registered";
  } catch (error) {
    if (hasCode(error, "vault_unavailable") && !needOf(error)) throw error;
    return needOf(error) === "address" ? "unsupported" : "refused";
  }
}

export async function removeTriggers({ wire }: RemoteVault): Promise<void> {
  for (const { name } of TRIGGERS) {
    await ifThere(wire.json("DELETE", `/triggers/${name}`, z.unknown(), { asAdmin: true, mayBeMissing: true }));
  }
}

/** What the owner has to mend before the vault will answer, if waiting will not do. */
export function needOf(error: unknown): unknown {
  return error instanceof TandemError ? error.details.needs : undefined;
}
