import { z } from "zod";
import type { Agent } from "../core/agent.ts";

const Listing = z.object({
  commands: z.array(
    z.object({ name: z.string(), aliases: z.array(z.string()).default([]), builtin: z.boolean().default(false) }),
  ),
});

type Listed = z.infer<typeof Listing>["commands"];

/** The name of the slash command that a text would be. */
const commandIn = (text: string) => /^\/([^\s/]+)(?:\s|$)/.exec(text)?.[1];

/**
 * Whether a text calls a command or a skill of the workspace, of the owner's folders or of a plugin. The CLI's own
 * commands would clear the session or change the model behind Tandem's back, so they stay text.
 */
export async function callsCustomCommand(text: string, ask: (subtype: string) => Promise<unknown>): Promise<boolean> {
  const name = commandIn(text);
  if (name === undefined) return false;
  // A command may have been written since the process started.
  await ask("reload_skills");
  return isCustom(name, Listing.safeParse(await ask("initialize")).data?.commands ?? []);
}

/**
 * The CLI reads each `@path` of a command into the prompt, past an `ask` rule and without the Read tool. Where either
 * matters, the sign becomes one that only looks the same. Inside a word, as in an email address, it names no file.
 */
export function withSafeMentions(text: string, { tools }: Pick<Agent, "tools">, askRules: string[]): string {
  const readsUnasked = (tools?.includes("Read") ?? true) && !askRules.some((rule) => /^(Read|\*)/.test(rule));
  return readsUnasked ? text : text.replace(/(?<![\p{L}\p{N}])@/gu, "\uFF20");
}

/** As in the CLI, a command's name comes before another's alias. */
function isCustom(name: string, commands: Listed): boolean {
  const named = commands.filter((command) => command.name === name);
  const meant = named.length > 0 ? named : commands.filter(({ aliases }) => aliases.includes(name));
  return meant.length > 0 && meant.every(({ builtin }) => !builtin);
}
