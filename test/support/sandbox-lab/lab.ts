import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { REPO } from "../checkout.ts";
import { SHORT_LIVED } from "../quick-node.ts";
import { DROP_ROOT, isRoot, NO_OPENSSL_SETTINGS } from "../users.ts";

export const PATH = `/usr/bin:/bin:/usr/sbin:/sbin:${process.env.PATH}`;

/**
 * A small world in namespaces of its own: empty /tmp, /var/tmp and /run, only its own processes, and a network
 * that holds the test hosts of set-up.sh and has no way out.
 */
export async function startLab(user) {
  const node = realpathSync(process.execPath);
  const prefix = dirname(dirname(node));
  const namespaces = ["--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"];
  const script = [join(import.meta.dirname, "set-up.sh"), REPO, prefix];
  const holder = spawn(
    "unshare",
    [...(isRoot ? [] : ["--map-root-user"]), ...namespaces, "bash", "--norc", ...script, relative(prefix, node)],
    {
      env: { PATH },
      cwd: "/",
      stdio: ["pipe", "pipe", "inherit"],
    },
  );
  const ended = once(holder, "exit");
  const lines = createInterface(holder.stdout)[Symbol.asyncIterator]();
  for (const host of ["first", "second"]) {
    if ((await lines.next()).done) throw new Error(`The lab ended before its ${host} test host was ready.`);
  }

  const become = isRoot ? DROP_ROOT : ["unshare", `--map-user=${process.getuid()}`, `--map-group=${process.getgid()}`];
  const enter = [
    ...[`--target=${holder.pid}`, "--mount", "--net", `--pid=/proc/${holder.pid}/ns/pid_for_children`],
    ...(isRoot ? [] : ["--user", "--preserve-credentials"]),
    ...(user === "root" ? [] : become),
  ];
  const env = { PATH, HOME: "/var/tmp", ...NO_OPENSSL_SETTINGS };

  return {
    /** Runs a shell script as the lab's user, outside any sandbox. */
    async sh(script) {
      const command = [...enter, "bash", "--norc", "-ec", script];
      return (await promisify(execFile)("nsenter", command, { env })).stdout.trim();
    },
    /** Runs one of this folder's programs as the lab's user, with an IPC channel and a stray descriptor, 40. */
    fork(name, variables) {
      const program = [
        join("/run/lab/node", relative(prefix, node)),
        ...SHORT_LIVED,
        `/run/lab/test/support/sandbox-lab/${name}`,
      ];
      const stray = ["bash", "--norc", "-c", 'exec "$@" 40</var/tmp', "-"];
      const settings = Object.entries(variables).map((pair) => pair.join("="));
      return spawn("nsenter", [...enter, ...stray, "env", ...settings, ...program], {
        env,
        stdio: ["ignore", "inherit", "inherit", "ipc"],
        serialization: "advanced",
      });
    },
    async close() {
      holder.stdin.end();
      await ended;
    },
  };
}
