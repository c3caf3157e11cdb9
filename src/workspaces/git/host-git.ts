import { homedir } from "node:os";
import { join } from "node:path";
import { outputOf, type RunOptions } from "../../sandbox/child.ts";

/** Whatever a repository's configuration says, these keep git's plumbing from starting any other program. */
export const RUNS_NOTHING = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=false",
  "core.alternateRefsCommand=true",
  "protocol.allow=never",
].flatMap((setting) => ["-c", setting]);

/** Who a commit made on the host is by, where the owner's git names nobody. */
export const TANDEM_IDENTITY = { name: "Tandem", email: "agent@tandem.invalid" };

const WITHOUT_USER = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_COMMITTER_NAME: TANDEM_IDENTITY.name,
  GIT_COMMITTER_EMAIL: TANDEM_IDENTITY.email,
  GIT_NO_LAZY_FETCH: "1",
};

/** Runs git on the host, and gives its output. Rejects with its stderr. */
export type Git = (args: string[], options?: RunOptions) => Promise<string>;

export function createHostGit(program: () => string): Git {
  return async (args, options) =>
    outputOf([program(), ...RUNS_NOTHING, ...args], { ...options, env: { ...WITHOUT_USER, ...options?.env } });
}

/** The same git, for one of the owner's repositories. Never give it a folder whose configuration an agent wrote. */
export function inRepository(git: Git, gitDir: string): Git {
  return (args, options) => git([`--git-dir=${gitDir}`, ...args], options);
}

/** What git needs to find the owner's settings, their credentials and their way to a forge. */
const OWNERS_VARIABLE =
  /^(HOME|PATH|USER|(XDG|SSH|GH|SSL_CERT|GIT_SSH|GIT_SSL)_\w+|GIT_SSH|(HTTPS?|ALL|NO)_PROXY|DBUS_SESSION_BUS_ADDRESS)$/i;

/** The same git with the owner's own settings, for what they ask for themselves. It still runs no hook. */
export function asOwner(git: Git): Git {
  const inherited = Object.entries(process.env).filter(([name]) => OWNERS_VARIABLE.test(name));
  const { GIT_CONFIG_GLOBAL, GIT_CONFIG_NOSYSTEM } = process.env;
  const env = { ...Object.fromEntries(inherited), GIT_CONFIG_GLOBAL, GIT_CONFIG_NOSYSTEM, GIT_TERMINAL_PROMPT: "0" };
  return (args, options) => git(args, { ...options, env: { ...env, ...options?.env } });
}

/** Where the owner's own configuration may be. */
export function userConfigFiles(): string[] {
  const home = homedir();
  const { XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = process.env;
  const usual = [join(home, ".gitconfig"), join(XDG_CONFIG_HOME || join(home, ".config"), "git/config")];
  return GIT_CONFIG_GLOBAL ? [GIT_CONFIG_GLOBAL, ...usual] : usual;
}
