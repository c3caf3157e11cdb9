import { z } from "zod";

const folders = (what: string) => z.array(z.string()).describe(`Host folders with ${what}, which it loads read-only.`);

/** What the owner has added to their own Claude Code, and gives to an agent. Paths are absolute and normalised. */
export const ExtensionFolders = z.object({
  skills: folders("skills"),
  subagents: folders("subagents"),
  commands: folders("slash commands"),
  plugins: folders("plugins"),
});
export type ExtensionFolders = z.infer<typeof ExtensionFolders>;

export const EXTENSION_KINDS = ExtensionFolders.keyof().options;
export type ExtensionKind = keyof ExtensionFolders;

/** The folder below `.claude` in which Claude Code looks for each kind. */
export const EXTENSION_PLACES = { skills: "skills", subagents: "agents", commands: "commands" } as const;

/** Whether this is where Claude Code installs one version of a plugin: `plugins/cache/MARKETPLACE/NAME/VERSION`. */
export const isPluginVersion = (folder: string) => /\/plugins\/cache(\/[^/]+){3}$/.test(folder);

/** A file or folder that was found in one of those folders. The sandbox shows it read-only at its real path. */
export interface Extension {
  kind: ExtensionKind;
  /** Its place among those of its kind, such as `pdf`, `pdf/SKILL.md` or `git/commit.md`. */
  name: string;
  path: string;
}
