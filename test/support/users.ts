import { execFileSync } from "node:child_process";
import { mkdirSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { SANDBOX_BACKENDS } from "../../src/core/ports/sandbox.ts";
import { REPO } from "./checkout.ts";
import { SOAK } from "./soak.ts";

const NOBODY = 65534;
export const isRoot = process.getuid() === 0;

/** Whom the tests can run programs as. */
const USERS = isRoot ? ["root", "an ordinary user"] : ["an ordinary user"];

/** The backends and users that the sandbox is tested under: each of both, and in the soak every pairing. */
export const SANDBOX_SETTINGS = SOAK
  ? SANDBOX_BACKENDS.flatMap((backend) => USERS.map((user) => [backend, user]))
  : SANDBOX_BACKENDS.map((backend, index) => [backend, USERS.at(index - 1)]);

/** For what is built on the sandbox, whose own contract covers both backends: the default one, and in the soak all of the above. */
export const USUAL_SETTINGS = SOAK ? SANDBOX_SETTINGS : SANDBOX_SETTINGS.slice(0, 1);

/** Put before a command, this has root run it as an ordinary user. */
export const DROP_ROOT = ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"];

/** conda's Node looks for OpenSSL's settings in its own folder, which an ordinary user may be unable to enter. */
export const NO_OPENSSL_SETTINGS = { OPENSSL_CONF: "/dev/null" };

/** Put before a command, this has it find the files of `folder` in /etc, in place of the machine's own. */
export function withEtc(folder) {
  const script = 'mount -t overlay -o "lowerdir=$0:/etc" overlay /etc && exec "$@"';
  return ["unshare", ...(isRoot ? [] : ["--map-root-user"]), "--mount", "sh", "-c", script, folder];
}

/** The build, as users run it. */
const MAIN = "bin/tandem.js";

/** How one of USERS runs programs, and comes to own what a test made. Without a name, it is whoever runs the tests. */
export function actAs(user) {
  return isRoot && user === "an ordinary user" ? NOBODY_FOR_ROOT : ONESELF;
}

const ONESELF = {
  env: {},
  tandemCommand: (_home, nodeArgs, install = REPO) => [process.execPath, ...nodeArgs, join(install, MAIN)],
  own() {},
  run: (program, ...args) => execFileSync(program, args),
};

const NOBODY_FOR_ROOT = {
  ids: { uid: NOBODY, gid: NOBODY },
  env: { ...NO_OPENSSL_SETTINGS, NODE_COMPILE_CACHE: undefined },

  /** The checkout and Node may lie in root's home, so a mount namespace shows them in the user's. */
  tandemCommand(home, nodeArgs) {
    const node = realpathSync(process.execPath);
    const prefix = dirname(dirname(node));
    const [shownRepo, shownPrefix] = [join(home, "checkout"), join(home, "node")];
    for (const folder of [shownRepo, shownPrefix]) mkdirSync(folder, { recursive: true });
    const show = 'mount --rbind "$1" "$2" && mount --rbind "$3" "$4" && shift 4 && cd / && exec "$@"';
    return [
      ...["unshare", "--mount", "sh", "-c", show, "-", REPO, shownRepo, prefix, shownPrefix, ...DROP_ROOT],
      ...[join(shownPrefix, relative(prefix, node)), ...nodeArgs, join(shownRepo, MAIN)],
    ];
  },

  own: (folder) => void execFileSync("chown", ["-R", `${NOBODY}:${NOBODY}`, folder]),
  run: (program, ...args) =>
    execFileSync(program, args, { uid: NOBODY, gid: NOBODY, cwd: "/", env: { PATH: process.env.PATH } }),
};
