import { randomBytes } from "node:crypto";
import { type Command, Option } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { AccessRules } from "../../core/ports/access.ts";
import { formOf } from "../../core/ports/channel.ts";
import type { TransportForm } from "../../core/ports/transport-form.ts";
import type { ListedChannel } from "../../http/api/shapes.ts";
import * as transports from "../../transports/index.ts";
import { path } from "../client.ts";
import { print, readSecret, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { UsageError } from "../exit-codes.ts";
import { printInvitation } from "./channel-access.ts";

type Field = TransportForm["fields"][number];

export const FORMS = Object.entries(transports).map(formOf);
const flagOf = (name: string) => `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** A flag for each field of any transport. A secret has none, since others can see a command's arguments. */
function fieldOptions(): Option[] {
  const fields = FORMS.flatMap((form) => form.fields.map((field) => ({ ...field, transport: form.name })));
  const byFlag = Map.groupBy(
    fields.filter(({ kind }) => kind !== "secret"),
    ({ name }) => flagOf(name),
  );
  return [...byFlag].map(([flag, uses]) => {
    const help = uses.map(({ transport, label, hint }) => `${transport}: ${label}. ${hint}`);
    return new Option(`${flag} <${uses[0]?.kind.replace("paragraph", "text")}>`, help.join(" "));
  });
}

export function addAddCommand(channel: Command, context: Context): void {
  const presets = FORMS.flatMap(({ name, presets }) =>
    presets ? `${name}: ${Object.keys(presets).join(" or ")}` : [],
  );
  const adding: Command = channel
    .command("add")
    .description("add a channel, or change one; an empty value removes a field")
    .argument("<name>")
    .option("--agent <agent>", "who answers it; default: the agent that lists it")
    .option("--transport <transport>", `vault, ${FORMS.map(({ name }) => name).join(", ")}; asks for its secrets`)
    .option("--vault <name>", "the vault that holds a vault channel's messages")
    .option("--preset <name>", presets.join(". "))
    .action((name: string) => {
      // A flag that `tandem` has too, such as --host, is parsed as that one.
      const given = Object.entries(adding.optsWithGlobals<Record<string, string>>());
      const own = given.filter(([key]) => adding.options.some((option) => option.attributeName() === key));
      return addChannel(context, name, Object.fromEntries(own));
    });
  for (const option of fieldOptions()) adding.addOption(option);
}

export async function addChannel(
  context: Context,
  name: string,
  { transport: asked, ...given }: Record<string, string | undefined>,
  askSecret = readSecret,
) {
  const { call } = context.client;
  const list = async () => (await call<{ channels: ListedChannel[] }>("GET", "/api/channels")).channels;
  const channels = await list();
  const old = channels.find((channel) => channel.name === name);
  const transport = asked ?? old?.transport ?? "vault";
  const form = FORMS.find((one) => one.name === transport);
  if (!form || form.isScratch) {
    await call("POST", "/api/channels", { name, transport, config: { ...given, agent: given.agent || undefined } });
    return print(`Saved ${name}.`);
  }

  const foreign = Object.keys(given).find(
    (key) => key !== "agent" && !(key === "preset" ? form.presets : form.fields.some(({ name }) => name === key)),
  );
  if (foreign)
    throw new UsageError(
      `A channel of the kind ${transport} takes no ${flagOf(foreign)}. \`tandem channel add --help\` says which kind does.`,
    );

  const agents = channels.filter((channel) => channel.name === channel.agent);
  const usual = old ? old.config?.agent : agents.length === 1 ? agents[0]?.name : undefined;
  const agent = (given.agent ?? usual) || undefined;
  const ofKind = (wanted: string) => form.fields.filter(({ kind }) => kind === wanted);
  for (const { name } of ofKind("folder")) given[name] &&= context.daemonPath(given[name]);
  const isNew = old?.transport !== transport;
  if (isNew) printSteps(form);
  const needsSecrets = asked || !old?.hasSecrets || given.preset || ofKind("url").some(({ name }) => name in given);
  const typed = needsSecrets ? await readSecrets(ofKind("secret"), askSecret) : {};
  const madeUp = ofKind("secret").filter(
    ({ name, isMadeUp }) => isMadeUp && !typed[name] && (isNew || !old?.hasSecrets),
  );
  for (const { name } of madeUp) typed[name] = randomBytes(24).toString("hex");

  const config = Object.fromEntries(
    Object.entries(given).map(([field, value]) => [field, value === "" ? null : value]),
  );
  await call("POST", "/api/channels", { name, transport, config: { ...config, ...typed, agent } }).catch((error) => {
    throw error instanceof TandemError ? inTermsOfFlags(error, form) : error;
  });
  print(`Saved ${name}. ${agent ?? "Whichever agent lists it, or else an attached session,"} answers it.`);
  const saved = (await list()).find((channel) => channel.name === name);
  if (saved?.hookUrl) print(`Address: ${saved.hookUrl}`);
  for (const { name, label } of madeUp) print(`${label}, shown only now: ${typed[name]}`);
  for (const { link } of saved?.findings ?? []) if (link) print(`${link.label}: ${link.url}`);
  if (saved?.isBot) await explainPairing(context, name, form);
}

function printSteps({ steps = [] }: TransportForm): void {
  for (const [at, { text, link }] of steps.entries()) remark(`${at + 1}. ${text}${link ? `\n   ${link.url}` : ""}`);
}

/** Asks for each secret, or takes one a line from a pipe. */
async function readSecrets(fields: Field[], askSecret: typeof readSecret) {
  const lines = process.stdin.isTTY || fields.length === 0 ? undefined : (await readSecret("")).trim().split(/\r?\n/);
  const secrets: Record<string, string | undefined> = {};
  for (const [at, { name, label, hint, isMadeUp }] of fields.entries()) {
    const question = `${label}. ${hint}${isMadeUp ? " Leave it empty for a random one." : ""}`;
    secrets[name] = (lines ? lines[at] : await askSecret(question)) || undefined;
  }
  return secrets;
}

/** The daemon names a field as its API does. The user knows its flag, or the label under which a secret was asked for. */
function inTermsOfFlags({ code, message }: TandemError, { fields }: TransportForm): TandemError {
  const termFor = (name: string) => {
    const secret = fields.find((field) => field.name === name && field.kind === "secret");
    return secret ? `“${secret.label}”` : flagOf(name);
  };
  return new TandemError(
    code,
    message.replace(/"(?:config\.(\w+)|(preset))"/g, (_, field, preset) => termFor(field ?? preset)),
  );
}

async function explainPairing(context: Context, name: string, { ignoresStrangers }: TransportForm): Promise<void> {
  const { people, hasInvitations } = await context.client.call<AccessRules>("GET", path`/api/channels/${name}/access`);
  if (people.length > 0) return;
  if (hasInvitations) await printInvitation(context, name);
  else if (ignoresStrangers)
    remark(`Let yourself in with \`tandem channel allow ${name} YOUR_ADDRESS\`, and then write to it.`);
  else remark(`Write to it, and give the code that it answers to \`tandem channel pair ${name}\`.`);
}
