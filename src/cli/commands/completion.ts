import { Argument, type Command } from "commander";
import { SLUG } from "../../core/agent.ts";
import type { ListedChannel } from "../../http/api/shapes.ts";
import { complete, type Listable, SCRIPTS } from "../completion.ts";
import { print } from "../console.ts";
import type { Context } from "../context.ts";

/** The shell stands still meanwhile. */
const LIST_WAIT_MS = 2000;

export function addCompletionCommands(program: Command, context: Context): void {
  program
    .command("completion")
    .description("print the script with which a shell completes commands, options and agents' names")
    .addArgument(new Argument("<shell>", "which one").choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell]));

  program
    .command("complete", { hidden: true })
    .argument("[words...]")
    .action(async (words: string[]) => {
      for (const line of await complete(program, words, (kind) => list(context, kind).catch(() => []))) print(line);
    });
}

/** A name goes onto the command line, so another machine must not be able to offer anything else. */
async function list({ client }: Context, kind: Listable): Promise<string[]> {
  const signal = AbortSignal.timeout(LIST_WAIT_MS);
  const { channels } = await client.call<{ channels: ListedChannel[] }>("GET", "/api/channels", undefined, signal);
  return channels.flatMap(({ name, agent }) => (SLUG.test(name) && (kind === "channel" || name === agent) ? name : []));
}
