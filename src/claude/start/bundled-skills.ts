import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Extension } from "../../core/extensions.ts";

// Claude Code describes its own skills in every request, in 7 KB.

/** Their names say enough, and Claude can still call them. */
const NAME_ONLY = ["claude-api", "code-review", "dataviz", "init", "run", "security-review", "simplify"];
/** These set up an interactive Claude Code, or need tools that an agent does not have. */
const UNUSABLE = [
  "fewer-permission-prompts",
  "keybindings-help",
  "loop",
  "plugin-authoring",
  "update-config",
  "workflow-authoring",
];

/** The setting `skillOverrides`. It goes by name, so it leaves out each name that the owner or the workspace uses too. */
export function skillOverrides(extensions: Extension[], workspace?: string): Record<string, string> {
  const folders = workspace ? withParents(workspace) : [];
  const isOwn = (name: string) =>
    extensions.some((one) => one.name.split(/\/|\.md$/)[0] === name) ||
    folders.some((folder) =>
      [`skills/${name}`, `commands/${name}.md`].some((path) => existsSync(join(folder, ".claude", path))),
    );
  const all = [
    ...NAME_ONLY.map((name) => [name, "name-only"] as const),
    ...UNUSABLE.map((name) => [name, "user-invocable-only"] as const),
  ];
  return Object.fromEntries(all.filter(([name]) => !isOwn(name)));
}

const withParents = (folder: string): string[] =>
  folder === dirname(folder) ? [folder] : [folder, ...withParents(dirname(folder))];
