import { TandemError } from "../core/errors.ts";

export interface Diagnosis {
  cause: string;
  fix: string;
}

const PACKAGES: Record<string, string> = { bwrap: "bubblewrap", nsenter: "util-linux", ip: "iproute2" };

const APPARMOR_PROFILE = "abi <abi/4.0>, include <tunables/global> profile bwrap BWRAP flags=(unconfined) { userns, }";

/** The first match wins. */
const KNOWN_FAULTS: (Diagnosis & { sign: RegExp })[] = [
  {
    sign: /Failed RTM_NEWADDR|setting up uid map: Permission denied/,
    cause: "AppArmor keeps bubblewrap from using user namespaces, as on Ubuntu 24.04",
    fix:
      `Put \`${APPARMOR_PROFILE}\` in /etc/apparmor.d/bwrap and run \`sudo systemctl reload apparmor\`; ` +
      "or, for the whole host, run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`.",
  },
  {
    sign: /setting up uid map: Operation not permitted/,
    cause: "Root lacks CAP_SETFCAP, which it needs in order to enter a user namespace",
    fix: "Run Tandem as an ordinary user, or grant the capability (in Docker, `--cap-add SETFCAP`).",
  },
  {
    sign: /No permissions? to creat\w+ (a )?new namespace|Creating new namespace failed/,
    cause: "This system does not let Tandem make user namespaces",
    fix:
      "In Docker, add `--security-opt seccomp=unconfined`. On a host, set the sysctl `user.max_user_namespaces` " +
      "above 0, and `kernel.unprivileged_userns_clone` to 1 if it exists. On Windows, use WSL 2.",
  },
  {
    sign: /Failed to make \/ slave/,
    cause: "The container's AppArmor profile forbids mounts",
    fix: "In Docker, add `--security-opt apparmor=unconfined`.",
  },
  {
    sign: /Can't mount proc/,
    cause: "The container masks parts of /proc, so a sandbox cannot mount its own",
    fix: "In Docker, add `--security-opt systempaths=unconfined`.",
  },
  {
    sign: /bwrap: Unknown option/,
    cause: "This bubblewrap is too old",
    fix: "Upgrade bubblewrap, best to 0.12 or later.",
  },
  {
    sign: /sandbox_apply: Operation not permitted/,
    cause: "Tandem itself runs in a macOS sandbox, and those do not nest",
    fix: "Start Tandem from an ordinary terminal.",
  },
];

/** Why a sandbox did not start, from what it wrote to stderr. `bwrap` is that program's real path. */
export function diagnose(stderr: string, bwrap = "/usr/bin/bwrap"): Diagnosis {
  const said = stderr.trim().split("\n").slice(-3).join("; ") || "it gave no reason";
  const known = KNOWN_FAULTS.find(({ sign }) => sign.test(stderr));
  if (!known) return { cause: `The sandbox did not start (${said})`, fix: "Mend that, then run `tandem doctor`." };
  return { cause: `${known.cause} (${said})`, fix: known.fix.replace("BWRAP", () => bwrap) };
}

export function missingProgram(name: string): Diagnosis {
  return {
    cause: `The sandbox needs ${name}, which is not on PATH (folders that an agent can write do not count)`,
    fix: `Install it; on Debian and Ubuntu, \`sudo apt-get install ${PACKAGES[name] ?? name}\`.`,
  };
}

export const NO_PERL = { ...missingProgram("perl"), cause: "A terminal needs a Perl under /usr, and PATH has none" };

export function unavailable({ cause, fix }: Diagnosis): TandemError {
  return new TandemError("sandbox_unavailable", `${cause}. ${fix}`, { cause, fix });
}
