/** @typedef {"run" | "test" | "soak"} Purpose */
/** @typedef {keyof typeof MANAGERS} Manager */

/**
 * @typedef {object} Program
 * @property {string} command
 * @property {string[]} [otherNames] Commands that will do as well.
 * @property {string} package
 * @property {Partial<Record<Manager, string>>} [packageIn] Where its package has another name.
 * @property {NodeJS.Platform} [onlyOn]
 * @property {Purpose} [onlyFor]
 */

/** @type {Program[]} */
const PROGRAMS = [
  { command: "bwrap", package: "bubblewrap", onlyOn: "linux" },
  { command: "socat", package: "socat", onlyOn: "linux" },
  { command: "rg", package: "ripgrep" },
  { command: "slirp4netns", package: "slirp4netns", onlyOn: "linux" },
  { command: "ip", package: "iproute2", packageIn: { dnf: "iproute" }, onlyOn: "linux" },
  { command: "nsenter", package: "util-linux", onlyOn: "linux" },
  { command: "prlimit", package: "util-linux", onlyOn: "linux" },
  { command: "unshare", package: "util-linux", onlyOn: "linux" },
  { command: "setpriv", package: "util-linux", onlyOn: "linux" },
  { command: "perl", package: "perl", packageIn: { dnf: "perl-interpreter" }, onlyOn: "linux" },
  { command: "git", package: "git", onlyFor: "test" },
  {
    command: "shellcheck",
    package: "shellcheck",
    packageIn: { dnf: "ShellCheck", zypper: "ShellCheck" },
    onlyFor: "test",
  },
  { command: "curl", package: "curl", onlyFor: "test" },
  {
    command: "chromium",
    otherNames: ["chromium-headless-shell", "chromium-browser", "google-chrome"],
    package: "chromium",
    // The tests take a third of the time in the headless shell. Ubuntu has none, and apt lets a pattern match nothing.
    packageIn: { "apt-get": "chromium '?exact-name(chromium-headless-shell)'" },
    onlyOn: "linux",
    onlyFor: "test",
  },
  { command: "ps", package: "procps", packageIn: { dnf: "procps-ng", pacman: "procps-ng" }, onlyFor: "test" },
  {
    command: "initdb",
    package: "postgresql",
    packageIn: { dnf: "postgresql-server", zypper: "postgresql-server", brew: "postgresql@17" },
    onlyFor: "test",
  },
  { command: "pgbouncer", package: "pgbouncer", onlyFor: "test" },
  { command: "dovecot", package: "dovecot", packageIn: { "apt-get": "dovecot-imapd" }, onlyFor: "test" },
  { command: "zsh", package: "zsh", onlyFor: "soak" },
  { command: "fish", package: "fish", onlyFor: "soak" },
  { command: "opusenc", package: "opus-tools", onlyFor: "soak" },
  {
    command: "pocketsphinx_continuous",
    package: "pocketsphinx",
    packageIn: { "apt-get": "pocketsphinx pocketsphinx-en-us pocketsphinx-testdata" },
    onlyFor: "soak",
  },
];

/** The commands that install with each package manager. The packages are added to the last. */
const MANAGERS = {
  "apt-get": ["apt-get update", "apt-get install -y --no-install-recommends"],
  dnf: ["dnf install -y"],
  pacman: ["pacman -S --needed --noconfirm"],
  zypper: ["zypper --non-interactive install"],
  apk: ["apk add"],
  brew: ["brew install"],
};

/**
 * @typedef {object} Host
 * @property {NodeJS.Platform} platform
 * @property {(command: string) => boolean} has
 * @property {boolean} isRoot
 * @property {boolean} onTerminal
 */

/**
 * @typedef {object} Plan
 * @property {"install" | "ask" | "tell"} action Run the commands, run them after a yes, or only print them.
 * @property {string[]} missing
 * @property {string[]} commands Empty when no known package manager is there.
 */

/**
 * What to do about the system programs that `host` lacks, if it lacks any.
 * @param {Purpose} purpose
 * @param {Host} host
 * @returns {Plan | undefined}
 */
export function planPrograms(purpose, { platform, has, isRoot, onTerminal }) {
  const absent = PROGRAMS.filter(
    ({ command, otherNames = [], onlyOn = platform, onlyFor = purpose }) =>
      onlyOn === platform && onlyFor === purpose && ![command, ...otherNames].some((name) => has(name)),
  );
  if (absent.length === 0) return undefined;
  const missing = absent.map(({ command }) => command);
  const manager = platform === "darwin" ? "brew" : /** @type {Manager[]} */ (Object.keys(MANAGERS)).find(has);
  if (!manager) return { action: "tell", missing, commands: [] };

  const packages = new Set(absent.map((program) => program.packageIn?.[manager] ?? program.package));
  const sudo = !isRoot && manager !== "brew";
  const commands = MANAGERS[manager].map((command, index, all) =>
    [...(sudo ? ["sudo"] : []), command, ...(index === all.length - 1 ? packages : [])].join(" "),
  );
  // Homebrew refuses to run as root.
  const possible = manager === "brew" ? has("brew") && !isRoot : isRoot || has("sudo");
  if (possible && isRoot) return { action: "install", missing, commands };
  return { action: possible && onTerminal ? "ask" : "tell", missing, commands };
}
