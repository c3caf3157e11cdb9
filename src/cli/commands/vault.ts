import { resolve } from "node:path";
import type { Command } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { VaultDraftInput, VaultStatus } from "../../core/ports/vaults.ts";
import { path } from "../client.ts";
import { print, printList, readSecret, remark } from "../console.ts";
import type { Context } from "../context.ts";

export function addVaultCommands(program: Command, context: Context): void {
  const vault = program
    .command("vault")
    .description("add, list and remove folders of Markdown and remote Parachute vaults");
  const list = async () => (await context.client.call<{ vaults: VaultStatus[] }>("GET", "/api/agent-vaults")).vaults;
  const noSuchVault = (name: string) =>
    new TandemError("unknown_vault", `No added vault is named "${name}". \`tandem vault list\` shows them.`);

  async function save(draft: VaultDraftInput & { folder?: string }): Promise<void> {
    const { vault: saved } = await context.client.call<{ vault: VaultStatus }>("POST", "/api/agent-vaults", draft);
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
    .action(
      async (
        name: string,
        options: { folder?: string; url?: string; name?: string; token?: boolean; definitions: boolean },
      ) => {
        await save({
          ...options,
          vault: name,
          folder: options.folder && resolve(options.folder),
          token: options.token ? await readSecret(`Token for ${name}`) : undefined,
        });
      },
    );

  vault
    .command("token")
    .description("replace a vault's token; it is asked for, or read from a pipe")
    .argument("<name>")
    .action(async (name: string) => {
      const { remoteName, definitions } = (await list()).find((one) => one.vault === name) ?? {};
      if (!remoteName) throw noSuchVault(name);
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
      print((await context.client.call<{ url: string }>("GET", path`/api/agent-vaults/${name}/webhook`)).url);
    });

  vault
    .command("rm")
    .description("remove a vault and take its agents out of service; its notes stay")
    .argument("<name>")
    .option("--force", "drop the deliveries that are still waiting for it")
    .action(async (name: string, { force = false }: { force?: boolean }) => {
      const route = path`/api/agent-vaults/${name}?force=${String(force)}`;
      if (!(await context.client.call<{ removed: boolean }>("DELETE", route)).removed) throw noSuchVault(name);
      print(`Removed ${name}.`);
    });
}
