import { join } from "node:path";
import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { messageOf, TandemError } from "../../core/errors.ts";
import { parse } from "../../core/parse.ts";
import type { Found } from "./agents.ts";
import type { ImportRun } from "./import-run.ts";
import { agentOn, nameInTandem } from "./old-agents.ts";
import type { OldChannel } from "./state.ts";

export async function importChannel(run: ImportRun, channel: OldChannel, { agents, vaults }: Found): Promise<void> {
  const name = nameInTandem(channel, agents);
  const what = `channel ${channel.name}`;
  const agent = agentOn(channel.name, agents);
  const vault = vaults.find(({ access }) => channel.transport === "vault" && access.vault === channel.config.vault);
  if (agent?.name === name && agent.vault === vault)
    return void run.remark(what, "unchanged", "It is its agent's own.");
  const config = channel.transport === "telegram" ? { ...channel.config, stateDir: rulesFolder(run, channel) } : {};

  await run.importItem({
    what,
    exists: (await run.channels.list()).some((one) => one.name === name),
    async prepare() {
      parse(z.object({ name: slug }), { name }, "It");
      if (agent && agent.definitionId === undefined) throw waitsFor(`agent ${agent.name}`);
      if (channel.transport === "vault" && !vault) throw waitsFor(`vault ${channel.config.vault}`);
      return [
        name !== channel.name && `It is called ${name} now, since an agent has its name.`,
        agent ? `${agent.name} answers it.` : "No agent answers it: it is for a session that you attach.",
        channel.transport === "telegram" && (await describeRules(run, channel, name)),
      ]
        .filter(Boolean)
        .join(" ");
    },
    write: () =>
      run.channels.save({
        name,
        transport: channel.transport,
        config: { ...config, ...(vault && { vault: vault.name }), agent: agent?.name },
      }),
  });
}

type Bot = Extract<OldChannel, { transport: "telegram" }>;

const rulesFolder = (run: ImportRun, { config }: Bot) => config.stateDir ?? run.old.folder;
const rulesFile = (run: ImportRun, bot: Bot) => join(rulesFolder(run, bot), "access.json");

/** The private chat of the first person whom a bot lets in. */
export async function ownersChat(run: ImportRun, bot: Bot): Promise<string | undefined> {
  return (await run.readRules(rulesFile(run, bot)).catch(() => undefined))?.people[0]?.id;
}

async function describeRules(run: ImportRun, bot: Bot, name: string): Promise<string> {
  const file = rulesFile(run, bot);
  try {
    const rules = await run.readRules(file);
    if (!rules)
      return `There is no ${file}, so it was open to anyone, and now is closed: \`tandem channel invite ${name}\`.`;
    return `${file} goes on saying who may write${rules.policy === "open" ? ", and says that anyone may" : ""}.`;
  } catch (error) {
    run.remark(file, "failed", `${messageOf(error)} Until it is mended, it lets nobody in.`);
    return "";
  }
}

function waitsFor(what: string): TandemError {
  return new TandemError("not_found", `It needs the ${what}, which was not imported. See to that, and import again.`);
}
