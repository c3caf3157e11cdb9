import { dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { refusal } from "../access.ts";
import { outputOf } from "../child.ts";
import type { Programs } from "../programs.ts";
import type { Policy } from "./policy.ts";

// The library's front door, SandboxManager, is one per process: it has one proxy for all sandboxes, takes over
// SIGTERM, and leaves a socat behind after a crash. The two wrappers behind it have none of that. They are not
// its public interface, which is why its version is pinned exactly.

/** The library would resolve these links, and so open all that is behind them. */
const FOLLOW_SYSTEM_LINKS = '(allow file-read-metadata (literal "/etc") (literal "/tmp") (literal "/var"))';

/** The library lets a program write to /dev/null alone, and shells also write to their descriptors by name. */
const OWN_DESCRIPTORS =
  '(allow file-write-data (subpath "/dev/fd") (literal "/dev/stdout") (literal "/dev/stderr") (literal "/dev/zero"))';

/** The library's `allowPty` opens all of the user's terminals. The extension marks those that the sandbox has made. */
const OWN_PTYS = `(allow pseudo-tty)
(allow file-read* file-write* file-ioctl (literal "/dev/ptmx") (literal "/dev/tty"))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))`;

/** The options that the library would give bubblewrap. */
export async function linuxOptions(policy: Policy, programs: Programs): Promise<string[]> {
  const library = await import("@anthropic-ai/sandbox-runtime/dist/sandbox/linux-sandbox-utils.js");
  const [bwrap, ...words] = await wrapped(programs, (binShell) =>
    library.wrapCommandWithSandboxLinux({
      ...fileRules(policy),
      binShell,
      command: "true",
      needsNetworkRestriction: true,
      // Tandem's own filters see to both.
      allowAllUnixSockets: true,
      allowNestedUserNamespaces: true,
    }),
  );
  // Past the length of a command line, the library goes another way.
  if (bwrap !== "bwrap") throw refusal('"mounts" has too many entries for sandbox-runtime. Remove some.');
  return words.slice(0, words.lastIndexOf("--"));
}

/** Runs the shell command `command` under Seatbelt, with no network but these loopback ports. */
export async function macOSCommand(
  command: string,
  policy: Policy,
  ports: number[],
  programs: Programs,
  hasPty = false,
) {
  const library = await import("@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js");
  const words = await wrapped(programs, (binShell) =>
    library.wrapCommandWithSandboxMacOS({
      ...fileRules(policy),
      binShell,
      command,
      needsNetworkRestriction: true,
      allowLocalPorts: ports,
    }),
  );
  const profile = words.indexOf("-p") + 1;
  return words.with(
    profile,
    [words[profile], FOLLOW_SYSTEM_LINKS, OWN_DESCRIPTORS, ...(hasPty ? [OWN_PTYS] : [])].join("\n"),
  );
}

function fileRules({ denyRead, allowRead, allowWrite, denyWrite }: Policy) {
  // The `literal` lists keep a `*` or `[` in a folder's name from being read as a pattern.
  return {
    readConfig: { denyOnly: [], literalDenyOnly: denyRead, literalAllowWithinDeny: allowRead },
    writeConfig: {
      allowOnly: [],
      literalAllowOnly: allowWrite,
      denyWithinAllow: [],
      literalDenyWithinAllow: denyWrite,
      // Here this only turns off the library's own list of protected files, for which it would put placeholders
      // in the daemon's working directory. Writes are still limited to the allowed paths.
      allowByDefault: true as const,
    },
  };
}

/** Calls a wrapper, and splits the shell command that it returns into words. */
async function wrapped(programs: Programs, wrap: (shell: string) => string | Promise<string>): Promise<string[]> {
  const bash = programs.need("bash");
  const safePath = dirname(programs.need("which"));
  // A wrapper runs the first `which` on PATH, which could be an agent's. It waits for no I/O, so in a turn of
  // the event loop to itself nothing else sees the change.
  await nextTurn();
  const { PATH = "" } = process.env;
  process.env.PATH = safePath;
  const command = await Promise.try(wrap, bash).finally(() => {
    process.env.PATH = PATH;
  });
  return (await outputOf([bash, "--norc"], { input: `printf '%s\\0' ${command}` })).split("\0").slice(0, -1);
}
