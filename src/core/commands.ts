export const COMMANDS = {
  stop: { argument: "", does: "stops the running turn" },
  steer: { argument: "TEXT", does: "adds to the running turn" },
  plan: { argument: "[TEXT]", does: "asks for a plan, and changes nothing until you say yes" },
  model: { argument: "[NAME]", does: "shows or changes this thread's model" },
  effort: { argument: "[NAME]", does: "shows or changes how hard it thinks, from low to max" },
  new: { argument: "", does: "starts a new session; memory files, notes and earlier messages stay" },
  memory: { argument: "", does: "lists the agent's memory files" },
  compact: { argument: "", does: "shortens the session to a summary" },
  diff: { argument: "", does: "lists the files that this thread has changed" },
  undo: { argument: "", does: "takes back the last turn's changes to files and notes" },
  preview: { argument: "", does: "gives a link to the web server that the agent has running" },
  status: { argument: "", does: "says what is running, waiting and spent" },
  allow: { argument: "[ID]", does: "allows the tool call that is waiting" },
  always: { argument: "[ID]", does: "allows it, and calls like it from now on (owner only)" },
  deny: { argument: "[ID] [TEXT]", does: "refuses it, and passes on your words" },
  help: { argument: "", does: "shows this list" },
};

/** What may follow a command that does not take any text. */
const ARGUMENTS: Record<string, RegExp> = { "": /^$/, "[ID]": /^\w*\s*$/, "[NAME]": /^\S*\s*$/ };

export interface Command {
  name: keyof typeof COMMANDS;
  argument: string;
}

export const MENU = Object.entries(COMMANDS).map(([name, { does }]) => ({ name, does }));

export const HELP = Object.entries(COMMANDS)
  .map(([name, { argument, does }]) => `- \`${`/${name} ${argument}`.trim()}\` ${does}`)
  .join("\n");

/** The command that a message is. Any other text is for Claude, even one that begins like a command: `/new idea`. */
export function parseCommand(text: string): Command | undefined {
  const [start, word = ""] = /^\s*\/(\w+)(?:\s+|$)/.exec(text) ?? [];
  const name = word.toLowerCase();
  if (start === undefined || !isCommandName(name)) return undefined;
  const argument = text.slice(start.length);
  const fits = ARGUMENTS[COMMANDS[name].argument]?.test(argument) ?? true;
  return fits ? { name, argument: name === "steer" ? argument : argument.trim() } : undefined;
}

function isCommandName(name: string): name is Command["name"] {
  return Object.hasOwn(COMMANDS, name);
}

/** Shortens "Do it in Config, or with `tandem …`." to "Do it in Config." */
export const withoutShellAlternatives = (text: string) => text.replace(/,? or [^.,`]{0,40}`tandem [^`]*`(?=\.)/g, "");

/** Leaves out what names a command of Tandem's, for someone who has no shell at hand. */
export const withoutShellCommands = (text: string) =>
  withoutShellAlternatives(text)
    .split(/(?<=[.!?] |\n)/)
    // "It waits for the owner: `tandem …`." is whole without its command, and "To retry: `tandem …`." is not.
    .map((sentence) => (sentence.startsWith("To ") ? sentence : sentence.replace(/: (see )?`tandem [^`]*`(?=\.)/, "")))
    .filter((sentence) => !/`tandem [^`]*`/.test(sentence))
    .join("")
    .trim();
