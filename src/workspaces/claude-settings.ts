import { dirname, join } from "node:path";
import { realHost } from "../sandbox/host.ts";
import { kindOf, readText, realPathOf } from "./files.ts";
import { startedBy } from "./started-programs.ts";

/** The two that Claude Code reads by itself. */
export const SETTINGS_NAMES = ["settings.json", "settings.local.json"];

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
