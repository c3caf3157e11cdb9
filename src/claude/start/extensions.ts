import { existsSync, globSync, realpathSync } from "node:fs";
import { mkdir, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { Agent } from "../../core/agent.ts";
import { TandemError } from "../../core/errors.ts";
import { EXTENSION_PLACES, type Extension } from "../../core/extensions.ts";
import { readSmallFile } from "../../core/files.ts";
import { splitFrontMatter } from "../../core/front-matter.ts";
import { type Inside, isWithin, type Protection } from "../../core/ports/sandbox.ts";
import type { TurnRequest } from "../../core/ports/turn.ts";
import { isApproved, type ProjectTools } from "../../core/project-tools.ts";
import { decodeText, oneLine } from "../../core/text.ts";
import { skillOverrides } from "./bundled-skills.ts";
import { readPlugin } from "./plugin.ts";
import type { ProcessRules } from "./workspace-rules.ts";

const MAX_WORKSPACE_FILES = 500;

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

/** A hook for this event answers an approval before the person can, and even while a plan waits for their yes. */
const APPROVING_EVENT = "PermissionRequest";
const APPROVING_KEY = new RegExp(`${APPROVING_EVENT}["']?\\s*:`);

export type ExtensionsRequest = Pick<TurnRequest, "agent" | "isPlanning"> & { rules: ProcessRules };

/**
 * Lays out the owner's extensions and the workspace's approved tools in `folder`, which is `inside.loaded` to the CLI.
 * Gives the arguments, settings and MCP servers with which it loads them, and a warning for each part that is left out.
 */
export async function loadExtensions({ agent, rules, isPlanning }: ExtensionsRequest, folder: string, inside: Inside) {
  const markdown = [...inside.extensions.flatMap(markdownOf), ...(agent.workspace ? markdownIn(agent.workspace) : [])];
  const warnings = [...new Set(markdown)].flatMap(ignoredFrontMatter);

  async function put(path: string, make: (path: string) => Promise<void>): Promise<void> {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await make(join(folder, path));
  }

  const links = firstOfEachName(inside.extensions);
  for (const [place, target] of links) await put(place, (path) => symlink(target, path));

  const approved = rules.project.tools.filter((tool) => isApproved(agent, tool));
  const hookPlugins = await Array.fromAsync(
    approved.filter(({ kind }) => kind === "hooks"),
    async ({ file, config }) => {
      const { [APPROVING_EVENT]: approving, ...hooks } = config;
      if (approving)
        warnings.push(`The ${APPROVING_EVENT} hooks of ${file} do not run: only a person answers an approval.`);
      const plugin = `workspace-${basename(file, ".json").replace(".", "-")}`;
      await put(`${plugin}/hooks/hooks.json`, (path) => writeFile(path, JSON.stringify({ hooks })));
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
  const asks = agent.permissions === "ask" || rules.ask.length > 0;
  const approving = [...plugins.values()].filter(canApprove);
  for (const { name } of asks || isPlanning ? approving : []) {
    plugins.delete(name);
    warnings.push(
      `The plugin ${name} is left out${asks ? "" : " while planning"}, since its ${APPROVING_EVENT} hook could answer approvals in your place. Name a copy without that hook in "plugins".`,
    );
  }
  for (const { name, bundles } of plugins.values())
    for (const bundle of bundles)
      warnings.push(`The MCP bundle ${bundle} of the plugin ${name} does not run. Add its server to "otherMcps".`);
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
    warnings,
    dependsOnPlanning: !asks && approving.length > 0,
    settings: { disableAllHooks: !hasHooks, skillOverrides: skillOverrides(inside.extensions, agent.workspace) },
    servers: Object.fromEntries([
      ...plugins.values().flatMap(({ servers }) => servers),
      ...approved.flatMap(({ kind, name, config }) => (kind === "mcp" ? [[name, config] as const] : [])),
    ]),
  };
}

/** The Markdown file of a skill, subagent or command of the owner's. */
function markdownOf({ kind, name, path }: Extension): string[] {
  if (kind === "skills" && !name.includes("/")) return [join(path, "SKILL.md")];
  return kind !== "plugins" && name.endsWith(".md") ? [path] : [];
}

/** The same files in a workspace. The agent can put links there, so those that lead out do not count. */
function markdownIn(workspace: string): string[] {
  const top = realpathSync(workspace);
  const { skills, subagents, commands } = EXTENSION_PLACES;
  const patterns = [`.claude/${skills}/*/SKILL.md`, `.claude/{${subagents},${commands}}/*.md`];
  return globSync(patterns, { cwd: top })
    .slice(0, MAX_WORKSPACE_FILES)
    .map((file) => join(top, file))
    .filter((file) => existsSync(file) && isWithin(realpathSync(file), top));
}

/** Names the hooks and MCP servers in a file's front matter. The owner may rely on one as a guard. */
function ignoredFrontMatter(file: string): string[] {
  const keys = new Set(frontMatterOf(file).match(/^(hooks|mcpServers)(?=:)/gm));
  const place = `the front matter of ${oneLine(file, 300)}`;
  return [...keys].map(
    (key) => `The "${key}" in ${place} do not run. Move them into .claude/settings.json, .mcp.json or a plugin.`,
  );
}

/** Whether a plugin has a hook that can approve, of its own or in one of its skills or commands. */
function canApprove({ root, events }: ReturnType<typeof readPlugin>): boolean {
  const files = globSync(["**/SKILL.md", "commands/**/*.md"], { cwd: root, exclude: ["**/node_modules"] });
  return events.includes(APPROVING_EVENT) || files.some((file) => APPROVING_KEY.test(frontMatterOf(join(root, file))));
}

/** Empty for a file that cannot be read. */
function frontMatterOf(file: string): string {
  try {
    return splitFrontMatter(decodeText(readSmallFile(file, 1)))?.head ?? "";
  } catch {
    return "";
  }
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
    const place = join(".claude", EXTENSION_PLACES[kind], name);
    // One link below another would be written into the owner's folder. Some file systems ignore case.
    const [ours, taken] = [place.toLowerCase(), links.map(([other]) => other.toLowerCase())];
    if (!taken.some((other) => isWithin(ours, other) || isWithin(other, ours))) links.push([place, path]);
  }
  return links;
}
