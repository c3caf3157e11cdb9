import { existsSync, realpathSync } from "node:fs";
import { mkdir, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { z } from "zod";
import type { Agent } from "../core/agent.ts";
import { hasCode, messageOf, TandemError } from "../core/errors.ts";
import type { Extension } from "../core/extensions.ts";
import { readSmallFile } from "../core/files.ts";
import { parse, parseJsonFile } from "../core/parse.ts";
import { type Inside, isWithin, type Protection } from "../core/ports/sandbox.ts";
import { isApproved, McpServer, type ProjectTool, type ProjectTools } from "../core/project-tools.ts";

/** Where the CLI looks in a folder that it is given with `--add-dir`. */
const PLACES = { skills: ".claude/skills", subagents: ".claude/agents", commands: ".claude/commands" };

/**
 * Only plugins may have hooks, and only those on the command line load. So the hooks in a workspace's settings, skills
 * and subagents stay off, and those that the owner has approved come as a plugin.
 */
const ONLY_OUR_PLUGINS = { strictPluginOnlyCustomization: ["hooks"], strictKnownMarketplaces: [] };
/** An organisation's own managed settings take the place of those. */
const MANAGED_SETTINGS = [
  "/etc/claude-code",
  "/Library/Application Support/ClaudeCode",
  "/Library/Managed Preferences/com.anthropic.claudecode.plist",
];

const Manifest = z.object({ name: z.string().optional(), mcpServers: z.unknown().optional() });
const Servers = z.record(z.string(), McpServer);
const ServerFile = z.looseObject({ mcpServers: z.unknown().optional() });

/**
 * Lays out the owner's extensions and the workspace's approved tools in `folder`, which is `inside.loaded` to the CLI.
 * Gives the arguments, settings and MCP servers with which it loads them.
 */
export async function loadExtensions(agent: Agent, tools: ProjectTool[], folder: string, inside: Inside) {
  async function put(path: string, make: (path: string) => Promise<void>): Promise<void> {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await make(join(folder, path));
  }

  const links = firstOfEachName(inside.extensions);
  for (const [place, target] of links) await put(place, (path) => symlink(target, path));

  const approved = tools.filter((tool) => isApproved(agent, tool));
  const hookPlugins = await Array.fromAsync(
    approved.filter(({ kind }) => kind === "hooks"),
    async ({ file, config }) => {
      const plugin = `workspace-${basename(file, ".json").replace(".", "-")}`;
      await put(`${plugin}/hooks/hooks.json`, (path) => writeFile(path, JSON.stringify({ hooks: config })));
      return join(inside.loaded, plugin);
    },
  );

  // Of two versions of a plugin, the later counts.
  const plugins = new Map(
    inside.extensions
      .filter(({ kind }) => kind === "plugins")
      .map(({ path }) => readPlugin(path))
      .map((plugin) => [plugin.name, plugin]),
  );
  // The CLI takes a plugin's name from its folder if it has no manifest, and an installed one's folder is its version.
  for (const { name, root } of plugins.values()) await put(`plugins/${name}`, (path) => symlink(root, path));
  const pluginFolders = [...hookPlugins, ...plugins.keys().map((name) => join(inside.loaded, "plugins", name))];
  const hasHooks = pluginFolders.length > 0;
  if (hasHooks) requireNoManagedSettings(agent);

  return {
    args: [
      ...(links.length > 0 ? [`--add-dir=${inside.loaded}`] : []),
      ...pluginFolders.map((plugin) => `--plugin-dir=${plugin}`),
      ...(hasHooks ? ["--managed-settings", JSON.stringify(ONLY_OUR_PLUGINS)] : []),
    ],
    settings: { disableAllHooks: !hasHooks },
    servers: Object.fromEntries([
      ...plugins.values().flatMap(({ servers }) => servers),
      ...approved.flatMap(({ kind, name, config }) => (kind === "mcp" ? [[name, config] as const] : [])),
    ]),
  };
}

function requireNoManagedSettings({ filesystem, mounts }: Agent): void {
  const isInView = (path: string) =>
    (filesystem === "full" && existsSync(path)) ||
    mounts.some(({ mountPath }) => isWithin(mountPath, path) || (isWithin(path, mountPath) && existsSync(path)));
  const found = MANAGED_SETTINGS.find(isInView);
  if (found === undefined) return;
  throw new TandemError(
    "sandbox_unavailable",
    `Under the managed settings in ${found}, Claude Code would also run hooks that are not approved. Set "filesystem" to workspace and mount no such settings, or do without "plugins" and approved hooks.`,
  );
}

/** In a thread's checkout, keeps the agent from changing the scripts that the workspace's hooks start. */
export function protectScripts(protection: Protection, { tools }: ProjectTools): Protection {
  const { workspaceCopy: copy, readOnly } = protection;
  const scripts = copy ? tools.flatMap(({ scripts }) => scripts.map((script) => join(copy, script))) : [];
  return { ...protection, readOnly: [...readOnly, ...scripts] };
}

/** Each link's place and target. Where two folders have a skill or a command of one name, the first counts. */
function firstOfEachName(extensions: Extension[]): [place: string, target: string][] {
  const links: [string, string][] = [];
  for (const { kind, name, path } of extensions) {
    if (kind === "plugins") continue;
    const place = join(PLACES[kind], name);
    // One link below another would be written into the owner's folder. Some file systems ignore case.
    const [ours, taken] = [place.toLowerCase(), links.map(([other]) => other.toLowerCase())];
    if (!taken.some((other) => isWithin(ours, other) || isWithin(other, ours))) links.push([place, path]);
  }
  return links;
}

/** With `--strict-mcp-config` the CLI starts no plugin's servers, so they are given to it under the names that it would use. */
function readPlugin(root: string) {
  function read<Schema extends z.ZodType>(file: string, schema: Schema): z.output<Schema> | undefined {
    const path = resolve(root, file);
    try {
      if (!isWithin(realpathSync(path), root)) throw new Error("It lies outside the plugin.");
      return parseJsonFile(schema, readSmallFile(path, 1));
    } catch (error) {
      if (hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
      throw unusable(path, error);
    }
  }

  function serversIn(source: unknown): [string, object][] {
    // A bundle has to be unpacked, which only the CLI's own installer does.
    if (typeof source === "string" && !source.endsWith(".json")) return [];
    const found = typeof source === "string" ? read(source, ServerFile) : undefined;
    const text = JSON.stringify((typeof source === "string" ? (found?.mcpServers ?? found) : source) ?? {});
    const expanded = text
      .replace(/\$\{CLAUDE_PLUGIN_ROOT\}/g, () => JSON.stringify(root).slice(1, -1))
      .replace(/\$\{CLAUDE_PLUGIN_DATA\}/g, () => `\${HOME}/.cache/plugin-${name}`);
    try {
      return Object.entries(parse(Servers, JSON.parse(expanded), "The list of MCP servers"));
    } catch (error) {
      throw unusable(typeof source === "string" ? resolve(root, source) : root, error);
    }
  }

  const manifest = read(".claude-plugin/plugin.json", Manifest);
  const isInstalled = /\/plugins\/cache\/[^/]+\/[^/]+\/[^/]+$/.test(root);
  const name = (manifest?.name || basename(isInstalled ? dirname(root) : root)).replace(/[^\p{L}\p{N}-]/gu, "_");
  const servers = [".mcp.json", manifest?.mcpServers ?? []].flat().flatMap(serversIn);
  return { name, root, servers: servers.map(([server, config]) => [`plugin_${name}_${server}`, config] as const) };
}

function unusable(path: string, error: unknown): TandemError {
  const cause = messageOf(error).replace(/\.?$/, ".");
  return new TandemError(
    "sandbox_unavailable",
    `${path} cannot be read. ${cause} Mend it, or take it out of "plugins".`,
  );
}
