import { type ListedNote, TAGS, type Vault } from "../../core/ports/vault.ts";
import type { VaultDraftInput } from "../../core/ports/vaults.ts";
import type { ImportRun } from "./import-run.ts";

/** Of each kind of note. They are read newest first, so what is left out is old history. */
const MAX_NOTES = 10_000;

/** A vault that Parachute Agent used, as it is before Tandem writes to it. */
export interface OldVault {
  access: VaultDraftInput;
  reader: Pick<Vault, "get">;
  /** Its name in Tandem. */
  name: string;
  isAdded: boolean;
  /** Whether agents are defined in it. */
  defines: boolean;
  /** Absent when it could not be read. Only the definitions and the jobs have their content. */
  notes?: Record<"definitions" | "threads" | "messages" | "jobs", ListedNote[]>;
}

/** The vaults of the definitions first, and then those that only a channel names. */
export async function surveyVaults(run: ImportRun): Promise<OldVault[]> {
  const { vaults, channels } = run.old;
  const named = [...vaults, ...channels.flatMap((channel) => (channel.transport === "vault" ? channel.config : []))];
  const found: OldVault[] = [];
  for (const address of named) {
    const {
      vault,
      token,
      webhookSecret,
      vaultUrl: url = run.variable("PARACHUTE_VAULT_URL") ?? run.usualVaultUrl,
    } = address;
    if (found.some(({ access }) => access.vault === vault)) continue;
    const known = await run.attempt(`vault ${vault}`, () => run.vaults.peek({ vault, url }));
    // The token of a vault that Tandem has may have been renewed since.
    const access = known?.isAttached ? { vault, url } : { vault, url, token, webhookSecret };
    const peeked = known && (await run.attempt(`vault ${vault}`, () => run.vaults.peek(access)));
    if (!peeked) continue;

    const find = async (tag: string, include_content: boolean) =>
      (await peeked.vault.query({ tag: [tag], include_content, sort: "desc", limit: MAX_NOTES })).notes;
    const notes = await run.attempt(`agents in the vault ${vault}`, async () => ({
      definitions: (await find(TAGS.definition, true)).reverse(),
      threads: await find(TAGS.thread, false),
      jobs: await find(TAGS.job, true),
      messages: (await find(TAGS.message, false)).reverse(),
    }));
    found.push({
      access,
      notes,
      name: peeked.name,
      reader: peeked.vault,
      isAdded: peeked.isAttached,
      defines: vaults.includes(address),
    });
  }
  return found;
}

export async function importVault(run: ImportRun, { access, name, isAdded, defines }: OldVault): Promise<void> {
  const what = `vault ${access.vault}`;
  const write = () => run.vaults.add({ ...access, definitions: defines }, { insist: true });
  if (isAdded) {
    // Adding it again has Tandem catch up with a vault that was down.
    if (!run.dryRun) await run.attempt(what, write);
    return void run.remark(what, "unchanged", `Tandem has it as ${name}.`);
  }
  await run.importItem({
    what,
    exists: false,
    prepare: () => `Tandem has it as ${name}${defines ? "" : ", for messages alone"}. Its old messages get no answer.`,
    write,
  });
}
