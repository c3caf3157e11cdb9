import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { z } from "zod";
import { hasCode, messageOf } from "../core/errors.ts";
import { EXTENSION_PLACES, type ExtensionKind, isPluginVersion } from "../core/extensions.ts";
import { readSmallFile } from "../core/files.ts";
import { parseJsonFile } from "../core/parse.ts";
import type { Offer } from "../core/ports/own-setup.ts";
import { oneLine } from "../core/text.ts";
import { findExtensions } from "../sandbox/extensions.ts";
import { realHost, realPathOf } from "../sandbox/host.ts";

const Install = z.object({ installPath: z.string().refine(isAbsolute, "must be an absolute path") });
/** The first version of the file has one install for each plugin, and the second a list. */
const Installed = z.object({ plugins: z.record(z.string(), z.array(Install).or(Install.transform((one) => [one]))) });

const Settings = z.object({ enabledPlugins: z.record(z.string(), z.unknown()).optional() });

/** Where the owner's own Claude Code keeps its files. */
export const claudeFolder = () => process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude");

/** Offers the skills, subagents, commands and plugins of the owner's own Claude Code. */
export function extensionOffers(warn: (text: string) => void): Offer[] {
  const folders = Object.entries(EXTENSION_PLACES).flatMap(([key, name]): Offer[] => {
    const [kind, folder] = [key as ExtensionKind, join(claudeFolder(), name)];
    const found = findExtensions(kind, realPathOf(folder), { host: realHost, follow: () => true, skip() {} }) ?? [];
    const names = found.map(({ name }) => name.replace(kind === "skills" ? /\/.*/ : /\.md$/, "").replaceAll("/", ":"));
    if (names.length === 0) return [];
    const detail = `${folder}: ${oneLine([...new Set(names)].join(", "), 300)}`;
    return [{ id: kind, kind, title: `Your ${kind}`, detail, adds: { [kind]: [folder] } }];
  });
  return [...folders, ...pluginOffers(warn)];
}

/** Offers each installed plugin that the owner has not switched off. */
function pluginOffers(warn: (text: string) => void): Offer[] {
  function read<Schema extends z.ZodType>(name: string, schema: Schema) {
    const file = join(claudeFolder(), name);
    try {
      return parseJsonFile(schema, readSmallFile(file, 1));
    } catch (error) {
      if (!hasCode(error, "ENOENT", "ENOTDIR")) warn(`${file} cannot be read. ${messageOf(error)}`);
      return undefined;
    }
  }

  const installed = read("plugins/installed_plugins.json", Installed);
  const enabled = installed && read("settings.json", Settings)?.enabledPlugins;
  return Object.entries(installed?.plugins ?? {}).flatMap(([key, [install]]) => {
    if (!install || enabled?.[key] === false) return [];
    // An update replaces the folder of the version, so the offer is of the one above.
    const folder = isPluginVersion(install.installPath) ? dirname(install.installPath) : install.installPath;
    const name = oneLine(key, 200);
    if (!existsSync(folder)) {
      warn(`The plugin ${name} is not in ${folder}. Install it again in Claude Code, or uninstall it there.`);
      return [];
    }
    const detail = `${folder}. Its hooks and MCP servers run in the sandbox.`;
    return { id: `plugin:${name}`, kind: "plugins", title: `The plugin ${name}`, detail, adds: { plugins: [folder] } };
  });
}
