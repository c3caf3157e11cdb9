import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { Finding } from "../../core/finding.ts";
import type { AccessRules } from "../../core/ports/access.ts";
import { formOf } from "../../core/ports/channel.ts";
import * as transports from "../../transports/index.ts";
import { path } from "../client.ts";
import { print, printList, readSecret, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { addAccessCommands, printInvitation } from "./channel-access.ts";
import { printFindings } from "./doctor.ts";

type Listed = { name: string; transport: string; agent?: string; config?: { agent?: string }; hasSecrets?: boolean };

const FORMS = Object.entries(transports).map(formOf);

/** A flag for each field of any transport. A secret has none, since others can see a command's arguments. */
function fieldOptions(): Option[] {
  const fields = FORMS.flatMap((form) => form.fields.map((field) => ({ ...field, transport: form.name })));
  const byName = Map.groupBy(
    fields.filter(({ kind }) => kind !== "secret"),
    ({ name }) => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`),
  );
  return [...byName].map(([flag, uses]) => {
    const help = uses.map(({ transport, label, hint }) => `${transport}: ${label}. ${hint}`);
    return new Option(`--${flag} <${uses[0]?.kind}>`, help.join(" "));
  });
}

export function addChannelCommands(program: Command, context: Context): void {
  const channel = program
    .command("channel")
    .description("add, list and remove channels, and say who may write to a bot");

  const adding: Command = channel
    .command("add")
    .description("add a channel, or change one")
    .argument("<name>")
    .option("--agent <agent>", "who answers it; default: the agent that lists it")
    .option("--transport <transport>", `vault, ${FORMS.map(({ name }) => name).join(", ")}; asks for its secrets`)
    .option("--vault <name>", "the vault that holds a vault channel's messages")
    .action((name: string) => {
      // A flag that `tandem` has too, such as --host, is parsed as that one.
      const given = Object.entries(adding.optsWithGlobals<Record<string, string>>());
      const own = given.filter(([key]) => adding.options.some((option) => option.attributeName() === key));
      return add(context, name, Object.fromEntries(own));
    });
  for (const option of fieldOptions()) adding.addOption(option);

  channel
    .command("status")
    .description("say who answers a channel, and what is wrong with it")
    .argument("<name>")
    .option("--json")
    .action(async (name: string, options: { json?: boolean }) => {
      const route = path`/api/channels/${name}/test`;
      printFindings((await context.client.call<{ findings: Finding[] }>("POST", route)).findings, options);
    });

  channel
    .command("list")
    .description("list the channels, and who answers each")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList((await context.client.call<{ channels: Listed[] }>("GET", "/api/channels")).channels, options, {
        NAME: (listed) => listed.name,
        TRANSPORT: (listed) => listed.transport,
        AGENT: (listed) => listed.agent ?? "(none)",
      });
    });

  channel
    .command("rm")
    .description("remove a channel; its messages stay")
    .argument("<name>")
    .action(async (name: string) => {
      const { removed } = await context.client.call<{ removed: boolean }>("DELETE", path`/api/channels/${name}`);
      if (!removed)
        throw new TandemError(
          "unknown_channel",
          `There is no channel named "${name}". \`tandem channel list\` shows them.`,
        );
      print(`Removed ${name}.`);
    });

  addAccessCommands(channel, context);
}

async function add(
  context: Context,
  name: string,
  { transport: asked, ...config }: Record<string, string | undefined>,
) {
  const { call } = context.client;
  const { channels } = await call<{ channels: Listed[] }>("GET", "/api/channels");
  const old = channels.find((channel) => channel.name === name);
  const transport = asked ?? old?.transport ?? "vault";
  const form = FORMS.find((one) => one.name === transport);
  if (!form || form.isScratch) {
    await call("POST", "/api/channels", { name, transport, config });
    return print(`Saved ${name}.`);
  }

  const agents = channels.filter((channel) => channel.name === channel.agent);
  const agent = config.agent ?? (old ? old.config?.agent : agents.length === 1 ? agents[0]?.name : undefined);
  const ofKind = (wanted: string) => form.fields.filter(({ kind }) => kind === wanted);
  for (const { name } of ofKind("folder")) config[name] &&= resolve(config[name]);
  if (asked || !old?.hasSecrets || ofKind("url").some(({ name }) => config[name]))
    Object.assign(config, await readSecrets(ofKind("secret")));
  await call("POST", "/api/channels", { name, transport, config: { ...config, agent } });
  print(`Saved ${name}. ${agent ?? "Whichever agent lists it, or else an attached session,"} answers it.`);
  const { people, hasInvitations } = await call<AccessRules>("GET", path`/api/channels/${name}/access`);
  if (people.length > 0) return;
  if (hasInvitations) await printInvitation(context, name);
  else remark(`Write to it, and give the code that it answers to \`tandem channel pair ${name}\`.`);
}

/** Asks for each secret, or takes one a line from a pipe. */
async function readSecrets(fields: { name: string; label: string; hint: string }[]) {
  const lines = process.stdin.isTTY || fields.length === 0 ? undefined : (await readSecret("")).trim().split(/\r?\n/);
  const secrets: Record<string, string | undefined> = {};
  for (const [at, { name, label, hint }] of fields.entries())
    secrets[name] = (lines ? lines[at] : await readSecret(`${label}. ${hint}`)) || undefined;
  return secrets;
}
