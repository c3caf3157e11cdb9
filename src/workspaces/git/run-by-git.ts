import { basename, dirname, join } from "node:path";
import { isWithin } from "../../core/ports/sandbox.ts";
import { realPathOf } from "../../sandbox/host.ts";
import { kindOf, readText } from "../files.ts";
import { locate, startedBy } from "../started-programs.ts";
import { type Parse, type Setting, valuesOf } from "./config.ts";
import { userConfigFiles } from "./host-git.ts";
import type { Repository } from "./repository.ts";

// The ways in which git takes a program from outside its git folder, from git-config(1), githooks(5) and
// gitattributes(5). A .gitattributes file only chooses among the drivers that the configuration defines, and git
// takes no command from .gitmodules.

const INCLUDES = /^include(if\..+)?\.path$/s;
const COMMANDS = [
  /^core\.(fsmonitor|editor|pager|askpass|sshcommand|gitproxy|alternaterefscommand)$/,
  /^(alias\..+|pager\..+|sequence\.editor|interactive\.difffilter|diff\.external)$/,
  /^(filter\..+\.(clean|smudge|process)|diff\..+\.(command|textconv)|merge\..+\.driver)$/,
  /^(difftool|mergetool|browser|man|guitool|trailer|hook)\..+\.(cmd|command|path)$/,
  /^(gpg\.(.+\.)?program|gpg\.ssh\.defaultkeycommand|credential\.(.+\.)?helper)$/,
  /^(submodule\..+\.update|remote\..+\.(uploadpack|receivepack))$/,
];
const HOOKS = [
  ...["applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit", "prepare-commit-msg"],
  ...["commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge", "pre-push", "post-rewrite"],
  ...["pre-receive", "update", "proc-receive", "post-receive", "post-update", "push-to-checkout", "pre-auto-gc"],
  ...["reference-transaction", "post-index-change", "fsmonitor-watchman", "sendemail-validate"],
];

/** Configuration, and the files that it has come from or could come from. */
export interface Configuration {
  settings: Setting[];
  files: string[];
}

/** Follows every include, whatever its condition: an agent's branch can make one true. */
async function withIncludes(parse: Parse, file: string, own: Setting[], seen = [file]): Promise<Configuration> {
  const found: Configuration = { settings: [...own], files: [] };
  for (const [key, value] of own) {
    if (!INCLUDES.test(key) || !value) continue;
    const included = locate(dirname(file), value);
    if (seen.includes(realPathOf(included))) continue;
    seen.push(realPathOf(included));
    const inner = await withIncludes(parse, included, await settingsOf(parse, included), seen);
    found.settings.push(...inner.settings);
    found.files.push(included, ...inner.files);
  }
  return found;
}

/** The configuration that the owner's git has in every repository. */
export const readUserConfiguration = (parse: Parse) =>
  readConfiguration(parse, ["/etc/gitconfig", ...userConfigFiles()]);

async function readConfiguration(parse: Parse, files: string[]): Promise<Configuration> {
  const all = await Array.fromAsync(files, async (file) => withIncludes(parse, file, await settingsOf(parse, file)));
  return { settings: all.flatMap(({ settings }) => settings), files: [...files, ...all.flatMap((one) => one.files)] };
}

async function settingsOf(parse: Parse, file: string): Promise<Setting[]> {
  const text = readText(realPathOf(file));
  return (text && (await parse(text))) || [];
}

/** What the owner's git would run or take commands from in one of their repositories. Some of it may be missing. */
export async function runByRepository(parse: Parse, repository: Repository, user: Configuration): Promise<string[]> {
  const { commonDir, gitDir, workTree } = repository;
  // Either may be a link to a file in the work tree.
  const own = await readConfiguration(parse, [join(commonDir, "config"), join(gitDir, "config.worktree")]);
  const settings = [...user.settings, ...own.settings];
  return [...own.files, ...runBySettings(settings, workTree ?? gitDir, [join(commonDir, "hooks")])];
}

/** The same for any settings, with git running in `top`. */
export function runBySettings(settings: Setting[], top: string, usualHooks: string[] = []): string[] {
  const configured = ["core.hookspath", "init.templatedir"].flatMap((key) => valuesOf(settings, key)).filter(Boolean);
  // Husky keeps its own scripts in `_`, and they run those beside it.
  const folders = configured
    .map((path) => locate(top, path))
    .flatMap((path) => (basename(path) === "_" ? [path, dirname(path)] : [path]));
  const hooks = [...usualHooks, ...folders].flatMap((folder) => HOOKS.map((name) => join(folder, name)));
  const commands = settings.flatMap(([key, value]) =>
    value && COMMANDS.some((pattern) => pattern.test(key)) ? value.replace(/^!/, "") : [],
  );
  // A folder of hooks that is the whole project cannot be read-only, so there each hook's name is.
  const isWhole = (folder: string) => isWithin(top, realPathOf(folder));
  const named = hooks.filter((hook) => isWhole(dirname(hook)) || kindOf(hook) !== "missing");
  return [...folders.filter((folder) => !isWhole(folder)), ...startedBy({ hooks: named, commands }, top)];
}
