import { join, matchesGlob } from "node:path";
import type { Mount } from "../core/reach.ts";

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
  // In a gitignore pattern, unlike in a glob, a wildcard matches a leading dot.
  const matches = head === escaped(name) || matchesGlob(`x${name}`, `x${head}`);
  return matches ? remainders(tail, below) : [];
}
