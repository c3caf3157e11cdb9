import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { isWithin } from "../core/ports/sandbox.ts";
import { SETTINGS_NAMES } from "../core/project-tools.ts";
import { realHost, realPathOf } from "../sandbox/host.ts";
import { kindOf, readText } from "./files.ts";
import { programsIn } from "./shell-programs.ts";

/** Scripts that name one another through links could otherwise go on for ever. */
const MAX_PROGRAMS = 1000;

/** Where a path in a setting or a script is. Links stay in it, since they too have to be protected. */
export function locate(folder: string, path: string): string {
  return path.startsWith("~/") ? join(homedir(), path.slice(1)) : resolve(folder, path);
}

/** Some hooks and shell commands that run in `top`, and all that their scripts and hook managers start in turn. */
export function startedBy({ hooks = [], commands }: { hooks?: string[]; commands: string[] }, top: string): string[] {
  const programs = new Set(hooks);
  /** Folders of programs, and the files of hook managers. */
  const others = new Set<string>();

  function addAllIn(text: string, ownFolder?: string): void {
    for (const named of programsIn(text, ownFolder)) {
      const path = locate(top, named);
      const isFolder = kindOf(realPathOf(path)) === "folder";
      if (!isFolder && !named.endsWith("/")) programs.add(path);
      if (!named.endsWith("/") || isWithin(top, realPathOf(path))) continue;
      others.add(path);
      for (const name of realHost.list(realPathOf(path))) programs.add(join(path, name));
    }
  }

  for (const command of commands) addAllIn(command);
  for (const program of programs) {
    const text = readText(realPathOf(program));
    if (programs.size > MAX_PROGRAMS || text === undefined || text.includes("\0")) continue;
    const isShell = text.startsWith("#!") ? /^#!.*sh\b/.test(text) : /(\.(ba|z)?sh|\/[^./]+)$/.test(program);
    if (isShell) addAllIn(text, dirname(program));
    if (!isShell && !hooks.includes(program)) continue;
    for (const file of managerFilesFor(text).map((name) => join(top, name))) {
      others.add(file);
      addAllIn(commandsOfManager(readText(realPathOf(file)) ?? ""));
    }
  }
  return [...programs, ...others];
}

const combine = (names: string[], endings: string[]) => names.flatMap((name) => endings.map((end) => name + end));

/** Programs that hooks call, each with the files and folders in the work tree from which it takes commands. */
const HOOK_MANAGERS = [
  { sign: /pre_commit|pre-commit (run|hook-impl)|\bprek\b/, files: [".pre-commit-config.yaml"] },
  {
    sign: /lefthook/,
    files: [
      ...combine(["lefthook", ".lefthook", "lefthook-local", ".lefthook-local"], [".yml", ".yaml", ".toml", ".json"]),
      ...[".lefthook", ".lefthook-local"],
    ],
  },
  {
    sign: /lint-staged/,
    files: [
      ...combine([".lintstagedrc"], ["", ".json", ".yaml", ".yml"]),
      ...combine([".lintstagedrc", "lint-staged.config"], [".js", ".cjs", ".mjs", ".ts"]),
    ],
  },
  { sign: /husky-run/, files: [".huskyrc", ".huskyrc.json", ".huskyrc.js", "husky.config.js"] },
  { sign: /overcommit/, files: [".overcommit.yml", ".git-hooks"] },
];

/** The files of each manager that this hook calls, from the top of the work tree. */
function managerFilesFor(hook: string): string[] {
  return HOOK_MANAGERS.flatMap(({ sign, files }) => (sign.test(hook) ? files : []));
}

/** The shell commands in a manager's YAML file. */
function commandsOfManager(yaml: string): string {
  return [...yaml.matchAll(/^[ -]*(?:entry|run): *["']?(.+)/gm)].map(([, command]) => command).join("\n");
}

export const isSettingsPath = (path: string) => /(^|\/)\.claude\/settings[^/]*\.json$/i.test(path);

/** The settings files in a `.claude`, which may be a link. */
export function settingsIn(claudeFolder: string): string[] {
  return [...new Set([...realHost.list(realPathOf(claudeFolder)), ...SETTINGS_NAMES])]
    .map((name) => join(claudeFolder, name))
    .filter((path) => isSettingsPath(path) && kindOf(path) !== "missing");
}

/** What the hooks, helpers and status line in a settings file run. */
export function runByClaudeSettings(file: string): string[] {
  const text = readText(realPathOf(file)) ?? "";
  const strings = text.matchAll(/"(?:command|\w+Helper|aws\w+)"\s*:\s*"((?:[^"\\]|\\.)*)"/g);
  const commands = [...strings].map(([, json = ""]) => json.replaceAll("\\n", "\n").replace(/\\(.)/g, "$1"));
  // Hooks there import one another, in ways that reading them cannot follow.
  const hooks = commands.some((command) => command.includes(".claude/hooks/")) ? [join(dirname(file), "hooks")] : [];
  return [...hooks, ...startedBy({ commands }, dirname(dirname(file)))];
}
