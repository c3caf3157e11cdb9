import { realpath } from "node:fs/promises";
import type { Command } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { Trash } from "../../core/ports/note-history.ts";
import type { VaultDraftInput, VaultStatus } from "../../core/ports/vaults.ts";
import { path } from "../client.ts";
import { confirm, print, printList, readSecret, remark, showProgress } from "../console.ts";
import type { Context } from "../context.ts";

const PROGRESS_MS = 1000;

interface AddFlags {
  folder?: string;
  url?: string;
  name?: string;
  token?: boolean;
  definitions: boolean;
  force?: boolean;
}

export function addVaultCommands(program: Command, context: Context): void {
  const vault = program
    .command("vault")
    .description("add, list and remove folders of Markdown and remote Parachute vaults");
  const list = async () => (await context.client.call<{ vaults: VaultStatus[] }>("GET", "/api/agent-vaults")).vaults;
  const find = async (name: string) => (await list()).find((one) => one.vault === name);
  const noSuchVault = (name: string) =>
    new TandemError("unknown_vault", `No added vault is named "${name}". \`tandem vault list\` shows them.`);

  /** A name that is used twice by mistake would put all of the first folder's notes in the trash. */
  async function confirmMove(name: string, folder: string): Promise<void> {
    const old = await find(name);
    const real = context.remoteUrl ? folder : await realpath(folder).catch(() => old?.folder);
    if (!old?.folder || old.state !== "up" || old.folder === real) return;
    const fact = `The vault ${name} is the folder ${old.folder}, which is still there.`;
    if (await confirm(`${fact} Use ${folder} instead?`)) return;
    throw new TandemError("name_taken", `${fact} Choose another name, or add --force to use ${folder} instead.`);
  }

  /** A folder's trash is the only copy of its deleted notes, and goes with the vault. */
  async function confirmLossOfTrash(name: string): Promise<void> {
    if (!(await find(name))?.folder) return;
    const { notes } = await context.client.call<Trash>("GET", path`/vault/${name}/api/trash?limit=1`);
    const fact = `The trash of ${name} holds deleted notes, which would be gone for good.`;
    if (notes.length === 0 || (await confirm(`${fact} Remove the vault?`))) return;
    throw new TandemError("conflict", `${fact} See \`tandem note trash --vault ${name}\`, or add --force.`);
  }

  async function remoteVault(name: string) {
    const { remoteName, definitions, folder } = (await find(name)) ?? {};
    if (folder) throw new TandemError("invalid_request", `${name} is a folder, which has no token and no webhook.`);
    if (!remoteName) throw noSuchVault(name);
    return { remoteName, definitions };
  }

  /** Shows how many notes of a folder have been read, until it is disposed of. */
  function showReading(name: string): Disposable {
    const showing = new DisposableStack();
    const progress = showing.use(showProgress());
    async function update(): Promise<void> {
      const notes = (await find(name).catch(() => undefined))?.notes;
      if (notes && !showing.disposed) progress.update(`Notes read: ${notes}`);
    }
    showing.adopt(setInterval(update, PROGRESS_MS), clearInterval);
    return showing;
  }

  async function save(draft: VaultDraftInput & { folder?: string }): Promise<void> {
    using reading = draft.folder ? showReading(draft.vault) : undefined;
    const { vault: saved } = await context.client.call<{ vault: VaultStatus }>("POST", "/api/agent-vaults", draft);
    reading?.[Symbol.dispose]();
    print(`Saved ${saved.vault}.${saved.folder ? ` Notes: ${saved.notes}.` : ""}`);
    if (saved.problem) remark(`${saved.problem} Tandem keeps trying.`);
    for (const { file, problem } of saved.unread ?? []) remark(`Not read: ${file}. ${problem}`);
    if (saved.warning && !saved.unread) remark(saved.warning);
  }

  vault
    .command("add")
    .description("add a vault: its definitions become agents, and its new messages are answered")
    .argument("<vault>", "its name on its server, or any name for a folder")
    .option("--folder <dir>", "a folder of Markdown files, such as an Obsidian vault")
    .option("--url <url>", "its server; default: PARACHUTE_VAULT_URL, or else the hub")
    .option("--name <name>", "its name in Tandem; default: the same, but remote-default for default")
    .option("--token", "ask for its token, or read it from a pipe; default: mint one at the hub")
    .option("--no-definitions", "take messages and jobs from it, but no agents")
    .option("--force", "give a vault another folder although its own is still there")
    .action(async (name: string, { force, ...options }: AddFlags) => {
      const folder = options.folder && context.daemonPath(options.folder);
      if (folder && !force) await confirmMove(name, folder);
      await save({
        ...options,
        vault: name,
        folder,
        token: options.token ? await readSecret(`Token for ${name}`) : undefined,
      });
    });

  vault
    .command("token")
    .description("replace a vault's token; it is asked for, or read from a pipe")
    .argument("<name>")
    .action(async (name: string) => {
      const { remoteName, definitions } = await remoteVault(name);
      await save({ name, vault: remoteName, definitions, token: await readSecret(`Token for ${name}`) });
    });

  vault
    .command("list")
    .description("list the vaults, and how each is doing")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList(await list(), options, {
        NAME: (one) => one.vault,
        WHERE: (one) => (one.remoteName ? `${one.url}/vault/${one.remoteName}` : (one.folder ?? "embedded")),
        STATE: (one) => one.state,
        TRIGGERS: (one) => one.triggers,
        WAITING: (one) => one.waiting,
        PROBLEM: (one) => one.problem ?? one.warning,
      });
    });

  vault
    .command("webhook")
    .description("print the URL, secret included, for a trigger in an old vault's config.yaml")
    .argument("<name>")
    .action(async (name: string) => {
      await remoteVault(name);
      print((await context.client.call<{ url: string }>("GET", path`/api/agent-vaults/${name}/webhook`)).url);
    });

  vault
    .command("rm")
    .description("remove a vault and take its agents out of service; its notes stay, but not a folder's history")
    .argument("<name>")
    .option("--force", "drop the deliveries that are still waiting for it, and a folder's trash")
    .action(async (name: string, { force = false }: { force?: boolean }) => {
      if (!force) await confirmLossOfTrash(name);
      const route = path`/api/agent-vaults/${name}?force=${String(force)}`;
      if (!(await context.client.call<{ removed: boolean }>("DELETE", route)).removed) throw noSuchVault(name);
      print(`Removed ${name}.`);
    });
}
