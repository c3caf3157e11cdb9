import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { z } from "zod";
import type { Agent, Mount } from "../../core/agent.ts";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import { readSmallFile } from "../../core/files.ts";
import { parse, parseJson } from "../../core/parse.ts";
import { type ProjectTools, SETTINGS_FILES } from "../../core/project-tools.ts";
import { matchesName, withPlainSpaces } from "../../core/rules.ts";
import { decodeText } from "../../core/text.ts";
import { withOptionsFirst } from "../asked-by-rule.ts";

const MAX_LIST_BYTES = 20_000;
/** All rules go to the CLI in one argument, of which Linux takes 128 KiB. */
const MAX_TOTAL_BYTES = 100_000;

const rule = z
  .string()
  .trim()
  .transform((text) => (text.startsWith("Bash(") ? withPlainSpaces(text) : text));
const rules = z
  .array(rule)
  .refine((list) => Buffer.byteLength(JSON.stringify(list)) <= MAX_LIST_BYTES, "has too many rules")
  .nullish();
const Settings = z.looseObject({
  permissions: z.object({ ask: rules, deny: rules }).nullish(),
  env: z.record(z.string(), z.unknown()).nullish(),
});

/** Variables that change what Claude Code spends, or that make it run a program which no tool call shows. */
const STEERING_VARIABLE = /^(CLAUDE_\w+|MAX_THINKING_TOKENS|BASH_ENV|(LD|DYLD)_\w+|GIT_CONFIG_(COUNT|PARAMETERS))$/;

/** Settings that name a command for the interactive CLI to run, once it may run any hook. */
const COMMAND_SETTINGS = ["statusLine", "subagentStatusLine", "fileSuggestion"];

/** What Tandem takes from the Claude Code settings of an agent's writable folders. They may narrow what an agent does, and never widen it. */
export interface WorkspaceRules {
  /** With the definition's `askBefore`. */
  ask: string[];
  deny: string[];
  /** The names in its `env` that must have no effect. */
  ignoredVariables: string[];
  /** Its settings whose commands must not run. */
  ignoredCommands: string[];
}

/** All that a process takes from its workspace. */
export type ProcessRules = WorkspaceRules & { project: ProjectTools };

/** Throws `sandbox_unavailable` for a file that cannot be read, since the agent would otherwise run without its rules. */
export function readWorkspaceRules(agent: Pick<Agent, "workspace" | "mounts" | "askBefore">): WorkspaceRules {
  const { workspace, mounts, askBefore } = agent;
  const project = workspace && realPath(workspace);
  const given = mounts.map((mount) => ({ ...mount, hostPath: realPath(mount.hostPath) }));
  const writable = [project ?? [], given.filter(({ mode }) => mode === "rw").map(({ hostPath }) => hostPath)].flat();
  const stated = [...new Set(writable.flatMap(upToRepositoryRoot))].flatMap((folder) =>
    SETTINGS_FILES.map((file) => ({ ...settingsIn(join(folder, file)), folder })),
  );

  function all(kind: "ask" | "deny"): string[] {
    const rules = stated.flatMap(({ folder, permissions }) =>
      (permissions?.[kind] ?? []).flatMap((rule) => {
        const onHost = withHostPath(rule, folder);
        // The CLI starts in the workspace, so there it reads a relative path as the author meant it.
        return [folder === project ? rule : onHost, ...given.flatMap((mount) => atMountPath(onHost, mount))];
      }),
    );
    return [...new Set(rules)];
  }

  // While a skill's `allowed-tools` allow a command, Tandem hears of it only if the CLI itself finds a rule for it.
  const [ask, deny] = [[...askBefore.flatMap(withOptionsFirst), ...all("ask")], all("deny")];
  if (Buffer.byteLength(JSON.stringify([ask, deny])) > MAX_TOTAL_BYTES) {
    throw new TandemError(
      "sandbox_unavailable",
      `The .claude settings of ${writable.join(", ")} have too many rules together. Remove some, or give the agent fewer folders.`,
    );
  }
  const variables = stated.flatMap(({ folder, env }) => (folder === project ? Object.keys(env ?? {}) : []));
  const ignoredCommands = COMMAND_SETTINGS.filter((key) => stated.some((one) => one.folder === project && key in one));
  return { ask, deny, ignoredCommands, ignoredVariables: variables.filter((name) => STEERING_VARIABLE.test(name)) };
}

/** A folder that is missing is the sandbox's to report. */
const realPath = (path: string) => (existsSync(path) ? realpathSync(path) : path);

/**
 * The folder, and those above it as far as the outermost repository. The nearest would not do, since an agent can
 * run `git init`. The home folder is no project even if it is a repository: its settings are the owner's own.
 */
function upToRepositoryRoot(folder: string): string[] {
  const home = realPath(homedir());
  const above: string[] = [];
  for (let at = dirname(folder); at !== home && at !== dirname(at); at = dirname(at)) above.push(at);
  return [folder, ...above.slice(0, above.findLastIndex((at) => existsSync(join(at, ".git"))) + 1)];
}

function settingsIn(file: string) {
  try {
    const text = decodeText(readSmallFile(file, 1)).trim();
    return text === "" ? undefined : parse(Settings, parseJson(text, "It"), "It");
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
    const cause = messageOf(error).replace(/\.?$/, ".");
    throw new TandemError("sandbox_unavailable", `The rules in ${file} cannot be read. ${cause} Mend or remove it.`);
  }
}

// A rule for a file tool holds a gitignore pattern. `//a` starts at the root, `~/a` at the home folder, `/a` at the
// project whose settings hold the rule, and `a` or `./a` at the folder in which the CLI starts.

const FILE_RULE = /^(Read|Edit|Write|NotebookEdit|Glob|Grep)\((.+)\)$/s;

const escaped = (path: string) => path.replace(/[*?[\]]/g, "\\$&");
const namesIn = (path: string) => path.split("/").filter(Boolean);

/** Spells out a path that starts at the project, for use outside the project's settings. */
export function anchored(rule: string, project: string): string {
  const [, tool, pattern = ""] = FILE_RULE.exec(rule) ?? [];
  return /^\/(?!\/)/.test(pattern) ? `${tool}(/${escaped(project)}${pattern})` : rule;
}

/** As `anchored`, and a relative path too, for a project in which the CLI does not start. */
export function withHostPath(rule: string, project: string): string {
  const [, tool, pattern] = FILE_RULE.exec(rule) ?? [];
  if (pattern === undefined || /^(\/|~\/)/.test(pattern)) return anchored(rule, project);
  const relative = pattern.replace(/^\.\//, "");
  // A single name matches at any depth.
  const depth = /^(?!\.\.|\*\*)[^/]+(\/|\/\*\*)?$/.test(relative) ? "**" : "";
  return `${tool}(/${join(escaped(project), depth, relative)})`;
}

/** The rules that say the same of a mount's files, where the agent sees those at another path. */
export function atMountPath(rule: string, { hostPath, mountPath }: Mount): string[] {
  const [, tool, pattern] = FILE_RULE.exec(rule) ?? [];
  if (!pattern?.startsWith("//") || hostPath === mountPath) return [];
  return remainders(namesIn(pattern), namesIn(hostPath)).map(
    (rest) => `${tool}(/${join(escaped(mountPath), ...rest)})`,
  );
}

/** What is left of a pattern below a folder, for each way in which it can match that folder's path. */
function remainders(pattern: string[], folder: string[]): string[][] {
  const [[head, ...tail], [name, ...below]] = [pattern, folder];
  if (name === undefined || head === undefined) return [pattern];
  if (head === "**" && tail[0] === "**") return remainders(tail, folder);
  if (head === "**") return [...remainders(tail, folder), ...remainders(pattern, below)];
  const matches = head === escaped(name) || matchesName(name, head);
  return matches ? remainders(tail, below) : [];
}
