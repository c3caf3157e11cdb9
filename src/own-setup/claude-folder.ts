import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { z } from "zod";
import { hasCode, messageOf } from "../core/errors.ts";
import type { ExtensionKind } from "../core/extensions.ts";
import { readSmallFile } from "../core/files.ts";
import { parseJsonFile } from "../core/parse.ts";
import type { Offer } from "../core/ports/own-setup.ts";
import { oneLine } from "../core/text.ts";
import { findExtensions } from "../sandbox/extensions.ts";
import { realHost } from "../sandbox/host.ts";
import { realPathOf } from "../workspaces/files.ts";

const FOLDERS = { skills: "skills", subagents: "agents", commands: "commands" } as const;

const Install = z.object({ installPath: z.string().refine(isAbsolute, "must be an absolute path") });
/** The first version of the file has one install for each plugin, and the second a list. */
const Installed = z.object({ plugins: z.record(z.string(), z.array(Install).or(Install.transform((one) => [one]))) });

/** Where the owner's own Claude Code keeps its files. */
export const claudeFolder = () => process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude");

/** The skills, subagents, commands and installed plugins that are there. */
export function extensionOffers(warn: (text: string) => void): Offer[] {
  const folders = Object.entries(FOLDERS).flatMap(([key, name]): Offer[] => {
    const [kind, folder] = [key as ExtensionKind, join(claudeFolder(), name)];
    const found = findExtensions(kind, realPathOf(folder), { host: realHost, follow: () => true, skip() {} }) ?? [];
    const names = found.map(({ name }) => name.replace(kind === "skills" ? /\/.*/ : /\.md$/, "").replaceAll("/", ":"));
    if (names.length === 0) return [];
    const detail = `${folder}: ${oneLine([...new Set(names)].join(", "), 300)}`;
    return [{ id: kind, kind, title: `Your ${kind}`, detail, adds: { [kind]: [folder] } }];
  });
  return [...folders, ...pluginOffers(warn)];
}

function pluginOffers(warn: (text: string) => void): Offer[] {
  const file = join(claudeFolder(), "plugins/installed_plugins.json");
  try {
    return Object.entries(parseJsonFile(Installed, readSmallFile(file, 1)).plugins).flatMap(([key, [install]]) => {
      if (!install) return [];
      // An update replaces the folder of the version, so the offer is of the one above.
      const isVersion = /\/plugins\/cache(\/[^/]+){3}$/.test(install.installPath);
      const folder = isVersion ? dirname(install.installPath) : install.installPath;
      const [name, detail] = [oneLine(key, 200), `${folder}. Its hooks and MCP servers run in the sandbox.`];
      return {
        id: `plugin:${name}`,
        kind: "plugins",
        title: `The plugin ${name}`,
        detail,
        adds: { plugins: [folder] },
      };
    });
  } catch (error) {
    if (!hasCode(error, "ENOENT", "ENOTDIR")) warn(`${file} cannot be read. ${messageOf(error)}`);
    return [];
  }
}
