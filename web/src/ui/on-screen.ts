import { withoutShellCommands } from "../../../src/core/commands.ts";

/** These have to run on Tandem's machine, often while it is stopped, so no screen can stand in for them. */
const NEEDS_A_SHELL = /`tandem (doctor|restore|backup|worker|service|open|secret forget-all)\b/;

/** The part of Config that does what a command does. */
const CARDS: Record<string, { anchor: string; title: string } | undefined> = {
  import: { anchor: "move", title: "the move" },
  login: { anchor: "credentials", title: "the credentials" },
  secret: { anchor: "secrets", title: "the secrets" },
  settings: { anchor: "limits", title: "budgets and limits" },
  usage: { anchor: "disk", title: "the disk’s use" },
  speech: { anchor: "speech", title: "voice notes" },
  vault: { anchor: "vaults", title: "the vaults" },
};

export const cardFor = (advice: string) => CARDS[/`tandem (\w+)/.exec(advice)?.[1] ?? ""];

/** The daemon words its advice for a shell. This leaves out what a screen has a button for, which may be all of it. */
export function onScreen(advice: string): string {
  return (NEEDS_A_SHELL.test(advice) ? advice : withoutShellCommands(advice))
    .replace(/(?<=credential) \(operator\)/g, "")
    .replace(/\bthe credential operator\b/g, "the default credential")
    .replace(/(?<=accepts|refuses) operator\b/g, " the default credential")
    .replace(/ as "token"/g, " under Token");
}
