import { join } from "node:path";
import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { messageOf, TandemError } from "../../core/errors.ts";
import { parse } from "../../core/parse.ts";
import type { Company } from "./agents.ts";
import { agentOn, nameInTandem } from "./cast.ts";
import type { Move } from "./move.ts";
import type { OldChannel } from "./state.ts";

export async function bringChannel(move: Move, channel: OldChannel, { cast, vaults }: Company): Promise<void> {
  const name = nameInTandem(channel, cast);
  const what = `channel ${channel.name}`;
  const agent = agentOn(channel.name, cast);
  const vault = vaults.find(({ access }) => channel.transport === "vault" && access.vault === channel.config.vault);
  if (agent?.name === name && agent.vault === vault)
    return void move.remark(what, "unchanged", "It is its agent's own.");
  const config = channel.transport === "telegram" ? { ...channel.config, stateDir: rulesFolder(move, channel) } : {};

  await move.bring({
    what,
    exists: (await move.channels.list()).some((one) => one.name === name),
    async prepare() {
      parse(z.object({ name: slug }), { name }, "It");
      if (agent && agent.definitionId === undefined) throw waitsFor(`agent ${agent.name}`);
      if (channel.transport === "vault" && !vault) throw waitsFor(`vault ${channel.config.vault}`);
      return [
        name !== channel.name && `It is called ${name} now, since an agent has its name.`,
        agent ? `${agent.name} answers it.` : "No agent answers it: it is for a session that you attach.",
        channel.transport === "telegram" && (await describeRules(move, channel, name)),
      ]
        .filter(Boolean)
        .join(" ");
    },
    write: () =>
      move.channels.save({
        name,
        transport: channel.transport,
        config: { ...config, ...(vault && { vault: vault.name }), agent: agent?.name },
      }),
  });
}

type Bot = Extract<OldChannel, { transport: "telegram" }>;

const rulesFolder = (move: Move, { config }: Bot) => config.stateDir ?? move.old.folder;
const rulesFile = (move: Move, bot: Bot) => join(rulesFolder(move, bot), "access.json");

/** The private chat of the first person whom a bot lets in. */
export async function ownersChat(move: Move, bot: Bot): Promise<string | undefined> {
  return (await move.readRules(rulesFile(move, bot)).catch(() => undefined))?.people[0]?.id;
}

async function describeRules(move: Move, bot: Bot, name: string): Promise<string> {
  const file = rulesFile(move, bot);
  try {
    const rules = await move.readRules(file);
    if (!rules)
      return `There is no ${file}, so it was open to anyone, and now is closed: \`tandem channel invite ${name}\`.`;
    return `${file} goes on saying who may write${rules.policy === "open" ? ", and says that anyone may" : ""}.`;
  } catch (error) {
    move.remark(file, "failed", `${messageOf(error)} Until it is mended, it lets nobody in.`);
    return "";
  }
}

function waitsFor(what: string): TandemError {
  return new TandemError("not_found", `It needs the ${what}, which was not imported. See to that, and import again.`);
}
