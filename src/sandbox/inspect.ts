import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { messageOf, TandemError } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import {
  CLOSED_GATEWAY,
  NO_REACH,
  privateFolders,
  type SandboxBackend,
  type SandboxRequest,
} from "../core/ports/sandbox.ts";
import type { Started } from "./backend.ts";
import { diagnose, NO_PERL, unavailable } from "./diagnosis.ts";
import { CAPS } from "./entry.ts";
import type { Programs } from "./programs.ts";
import { createScratch } from "./scratch.ts";
import { SCRIPTS } from "./scripts.ts";

/** What was seen inside. A limit that is not a number is `NaN`. */
interface Limits {
  memoryKib: number;
  processes: number;
  tmpKib: number;
  isRoot: boolean;
}

/** Starts a real sandbox with the default reach, and reports what holds in it. */
export async function inspect(
  backend: SandboxBackend,
  start: (request: SandboxRequest) => Promise<Started>,
  programs: Programs,
): Promise<Finding[]> {
  try {
    await using scratch = await createScratch();
    const { process: probe, findings } = await start(probeRequest(scratch.path));
    const [output, { code, stderr }] = await Promise.all([text(probe.stdout), probe.exited]);
    if (code !== 0) throw unavailable(diagnose(stderr));
    const [memoryKib = Number.NaN, processes = Number.NaN, tmpKib = Number.NaN] = output.split(" ").map(Number);
    return [
      { check: "sandbox", status: "ok", detail: `A ${backend} sandbox started and reached its gateway.` },
      ...findings,
      judgePerl(programs.perl()),
      ...judgeCaps({ memoryKib, processes, tmpKib, isRoot: process.getuid?.() === 0 }),
    ];
  } catch (error) {
    const { cause, fix } = error instanceof TandemError ? error.details : {};
    const explained = typeof fix === "string" ? { detail: `${cause}.`, fix } : { detail: messageOf(error) };
    return [{ check: "sandbox", status: "fail", ...explained }];
  }
}

function judgePerl(perl: string | undefined): Finding {
  const check = "sandbox perl";
  if (perl) return { check, status: "ok", detail: `Terminals have the Perl that they need, ${perl}.` };
  const others =
    "A workspace in which a protected path is a link is refused, and an open network does not report refused addresses.";
  return { check, status: "warn", detail: `${NO_PERL.cause}. ${others}`, fix: NO_PERL.fix };
}

function judgeCaps({ memoryKib, processes, tmpKib, isRoot }: Limits): Finding[] {
  const mib = (kib: number) => `${Math.round(kib / 1024)} MiB`;
  const judge = (check: string, holds: boolean, detail: string, otherwise: string, fix: string): Finding =>
    holds ? { check, status: "ok", detail } : { check, status: "warn", detail: otherwise, fix };
  return [
    judge(
      "sandbox memory",
      memoryKib <= CAPS.memoryBytes / 1024,
      `Each process may have ${mib(memoryKib)} of private memory. Shared memory and a sandbox's total are not capped.`,
      "A sandbox's memory is not capped.",
      "Run Tandem on Linux, or in a virtual machine.",
    ),
    judge(
      "sandbox processes",
      processes <= CAPS.processes && !isRoot,
      `A sandbox may have ${processes} processes and threads.`,
      `A sandbox's processes are not capped${isRoot ? ", since the kernel exempts root" : ""}.`,
      "Run Tandem as an ordinary user on Linux 5.14 or later.",
    ),
    judge(
      "sandbox tmpfs",
      tmpKib <= CAPS.tmpBytes / 1024,
      `A sandbox's temporary files may take ${mib(tmpKib)}.`,
      "A sandbox's temporary files are not capped.",
      "Run Tandem on Linux, with bubblewrap 0.7 or later.",
    ),
    judge(
      "sandbox user",
      !isRoot,
      "Agents have an ordinary user's rights at most.",
      "Tandem runs as root, so agents own root's files wherever they are let in.",
      "Run Tandem as an ordinary user.",
    ),
  ];
}

function probeRequest(parent: string): SandboxRequest {
  const folders = privateFolders((name) => join(parent, name));
  for (const folder of Object.values(folders)) mkdirSync(folder, { mode: 0o700 });
  return {
    confinement: { ...NO_REACH, network: "open" },
    folders,
    gateway: CLOSED_GATEWAY,
    program: "/usr/bin/env",
    launch: async ({ gatewayUrl }) => ({
      args: ["bash", "--norc", "-c", SCRIPTS.probe, "probe", new URL(gatewayUrl).port],
      env: {},
    }),
  };
}
