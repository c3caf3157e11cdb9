import { mkdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Agent, contextLimitOf, effortOf, hasHostPaths } from "../../core/agent.ts";
import { MEMORY_FOLDER } from "../../core/ports/memory.ts";
import type { Inside, PrivateFolders } from "../../core/ports/sandbox.ts";
import type { TurnRequest } from "../../core/ports/turn.ts";
import { BUILT_IN_TOOLS } from "../../core/tools.ts";
import { PROJECT } from "../transcript.ts";
import { type ExtensionsRequest, loadExtensions } from "./extensions.ts";
import { anchored, type WorkspaceRules } from "./workspace-rules.ts";

/** The gateway swaps this for the real credential. It has the real one's kind, so the CLI picks the right headers. */
const DUMMY_CREDENTIAL = {
  "api-key": { ANTHROPIC_API_KEY: "dummy" },
  "oauth-token": { CLAUDE_CODE_OAUTH_TOKEN: "dummy" },
};

type Variables = Record<string, string>;

type LaunchRequest = Pick<TurnRequest, "session" | "env" | "credentialKind" | "gateway"> & ExtensionsRequest;

/** The CLI as Tandem drives it, over stream-json. */
export async function prepareLaunch(request: LaunchRequest, folders: PrivateFolders, inside: Inside) {
  const { args, ...rest } = await configure(request, folders, inside, {
    // The CLI then says when it is idle, which it is not while a subagent is at work.
    CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS: "1",
    // Also for an agent without an `effort`, which a repository's `effortLevel` would otherwise raise.
    CLAUDE_CODE_EFFORT_LEVEL: effortOf(request.agent),
  });
  const headless = [
    ...["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"],
    ...["--include-partial-messages", "--include-hook-events", "--permission-prompt-tool", "stdio"],
  ];
  return { args: [...headless, ...args], ...rest };
}

/** The CLI as a person uses it. It opens straight to its prompt, and asks about a tool only where the agent's turns do. */
export async function prepareInteractiveLaunch(request: LaunchRequest, folders: PrivateFolders, inside: Inside) {
  const { agent } = request;
  const answered = {
    hasCompletedOnboarding: true,
    theme: "auto",
    customApiKeyResponses: { approved: [DUMMY_CREDENTIAL["api-key"].ANTHROPIC_API_KEY] },
    projects: { [inside.cwd]: { hasTrustDialogAccepted: true }, [inside.loaded]: { hasTrustDialogAccepted: true } },
  };
  await writeFile(join(folders.session, ".claude.json"), JSON.stringify(answered), { flag: "wx" });
  const { args, env, servers } = await configure(request, folders, inside, {
    // A session that is sent to the background would end with the terminal all the same.
    CLAUDE_CODE_DISABLE_AGENT_VIEW: "1",
    // On the first screen, the viewer's own scrolling and selecting work, also by touch.
    CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN: "1",
  });
  const allowed = [...builtInTools(agent), ...servers.map((name) => `mcp__${name}`)];
  return { args: agent.permissions === "ask" ? args : [...args, `--allowedTools=${allowed.join(",")}`], env };
}

/** The variables with which a program inside reaches the model. */
export function modelAccess({ credentialKind }: Pick<TurnRequest, "credentialKind">, inside: Inside) {
  return { ...DUMMY_CREDENTIAL[credentialKind], ANTHROPIC_BASE_URL: inside.gatewayUrl };
}

/** Writes the CLI's configuration into the fresh session folder, and gives its arguments and variables. */
async function configure(request: LaunchRequest, folders: PrivateFolders, inside: Inside, modeEnv: Variables) {
  const { agent, session } = request;
  // Prompts can pass the kernel's limit for one argument, and arguments show in the host's process list.
  const asFile = async (name: string, content: string) => {
    await writeFile(join(folders.session, name), content, { flag: "wx" });
    return join(inside.session, name);
  };

  // The CLI saves large tool output here and puts only the path in the transcript, so it must outlast the process.
  const ownFiles = join(folders.session, "projects", PROJECT, session.id);
  await mkdir(ownFiles, { recursive: true });
  await symlink(inside.outputs, join(ownFiles, "tool-results"));

  const env = {
    ...modeEnv,
    ...modelAccess(request, inside),
    CLAUDE_CONFIG_DIR: inside.session,
    CLAUDE_CODE_PROJECT_DIR_NAME: PROJECT,
    // Keeps a workspace's settings from sending model calls elsewhere.
    CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: "1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    // The default is three minutes of silent retries. Tandem's own are visible and survive a restart.
    CLAUDE_CODE_MAX_RETRIES: "2",
    // Otherwise it meets most errors by trying older models, unasked. `fallbackModel` is the owner's choice.
    CLAUDE_CODE_NO_MODEL_FALLBACK: "1",
    CLAUDE_CODE_AUTO_COMPACT_WINDOW: String(contextLimitOf(agent)),
    // Unlike `--effort`, this also outranks what a skill or a subagent asks for.
    ...(agent.effort && { CLAUDE_CODE_EFFORT_LEVEL: agent.effort }),
    ENABLE_CLAUDEAI_MCP_SERVERS: "false",
    ENABLE_TOOL_SEARCH: "false",
    // The CLI logs each tool's errors in its cache, and those quote private notes. A shared agent's home is open to all.
    ...(agent.shared && { XDG_CACHE_HOME: join(inside.session, "cache") }),
  };

  const added = await loadExtensions(request, folders.loaded, inside);
  const settings = { ...added.settings, ...settingsFor(request, inside, env) };
  const mcpServers = serversFor(request, inside, added.servers);
  const args = [
    ...["--permission-mode", "default"],
    // With a snapshot, a resumed session silently keeps its old system prompt.
    ...["--system-prompt-snapshot", "off"],
    ...["--setting-sources", "project", "--settings", JSON.stringify(settings), ...added.args],
    ...["--strict-mcp-config", "--mcp-config", await asFile("mcp.json", JSON.stringify({ mcpServers }))],
    `--tools=${builtInTools(agent).join(",")}`,
    `${session.bytes > 0 ? "--resume" : "--session-id"}=${session.id}`,
    // Without it, a resumed session keeps the model that it last had.
    `--model=${agent.model ?? "default"}`,
  ];
  if (agent.systemPrompt) {
    const flag = agent.systemPromptMode === "replace" ? "--system-prompt-file" : "--append-system-prompt-file";
    args.push(flag, await asFile("system-prompt.md", agent.systemPrompt));
  }

  const { warnings, dependsOnPlanning } = added;
  return { args, env: { ...request.env, ...env }, servers: Object.keys(mcpServers), warnings, dependsOnPlanning };
}

/** These outrank the workspace's settings, which load only for the sake of its CLAUDE.md and skills. */
function settingsFor({ agent, rules }: LaunchRequest, { cwd }: Inside, env: Variables) {
  return {
    // What a turn costs is for the definition to say. `--model` outranks this in turn.
    model: "",
    fastMode: false,
    ultracode: false,
    // A setting cannot unset a variable, and an empty one counts as unset.
    env: Object.fromEntries(rules.ignoredVariables.map((name) => [name, env[name] ?? ""])),
    ...Object.fromEntries(rules.ignoredCommands.map((key) => [key, { type: "command", command: "true" }])),
    // With its own sandbox on, the CLI runs commands unasked. That sandbox cannot start inside Tandem's anyway.
    sandbox: { enabled: false },
    // The preflight asks Anthropic about each host, which a restricted agent cannot do.
    skipWebFetchPreflight: true,
    // The session folder lasts for one process, and the home for good.
    autoMemoryDirectory: `~/${MEMORY_FOLDER}`,
    ...permissionSettings(agent, rules, cwd, agent.permissions === "ask"),
  };
}

export function permissionSettings(agent: Agent, rules: WorkspaceRules, cwd: string, asksAlways: boolean) {
  const ofWorkspace = (list: string[]) => list.map((rule) => anchored(rule, cwd));
  return {
    permissions: {
      ask: [...(asksAlways ? ["*"] : []), ...ofWorkspace(rules.ask)],
      deny: [...agent.disallowedTools, ...ofWorkspace(rules.deny)],
    },
    // The CLI cannot ask about the shell commands in a slash command's text, and would refuse the whole of it.
    disableSkillShellExecution: asksAlways,
  };
}

function builtInTools(agent: Agent): string[] {
  const leftOut = [
    // Search runs on Anthropic's side, beyond the reach of `egress`.
    ...(agent.network === "restricted" ? ["WebSearch"] : []),
    ...(searchesByShell(agent) ? ["Glob", "Grep"] : []),
  ];
  return BUILT_IN_TOOLS.filter((tool) => (agent.tools?.includes(tool) ?? true) && !leftOut.includes(tool));
}

/**
 * Claude Code's default is to search with the shell, which saves 4 KB in every request. The tools are better wherever a
 * rule or a person may have a say, since they never ask and they pass over what may not be read.
 */
function searchesByShell(agent: Agent): boolean {
  const { tools, permissions, askBefore, disallowedTools } = agent;
  return !tools && permissions !== "ask" && askBefore.length + disallowedTools.length === 0 && !hasHostPaths(agent);
}

function serversFor({ agent, gateway }: LaunchRequest, inside: Inside, added: Record<string, object>): object {
  const throughGateway = Object.keys({ ...gateway.toolServers, ...gateway.remoteServers }).map((name) => [
    name,
    { type: "http", url: `${inside.gatewayUrl}/mcp/${name}`, alwaysLoad: true },
  ]);
  const inSandbox = agent.otherMcps.flatMap((server) =>
    "command" in server ? [[server.name, { command: server.command, args: server.args, alwaysLoad: true }]] : [],
  );
  const others = Object.entries(added).map(([name, server]) => [name, { ...server, alwaysLoad: true }]);
  return Object.fromEntries([...others, ...throughGateway, ...inSandbox]);
}
