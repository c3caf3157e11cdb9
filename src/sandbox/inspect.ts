import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Caps } from "../core/caps.ts";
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
import { TMP_BYTES } from "./entry.ts";
import type { Programs } from "./programs.ts";
import { createScratch } from "./scratch.ts";
import { SCRIPTS } from "./scripts.ts";

/** Starts a real sandbox with the default reach, and reports what holds in it. */
export async function inspect(
  backend: SandboxBackend,
  start: (request: SandboxRequest) => Promise<Started>,
  programs: Programs,
  caps: Caps,
): Promise<Finding[]> {
  try {
    await using scratch = await createScratch();
    const { process: probe, findings, meter } = await start(probeRequest(scratch.path));
    const [output, { code, stderr }] = await Promise.all([text(probe.stdout), probe.exited]);
    if (code !== 0) throw unavailable(diagnose(stderr));
    return [
      { check: "sandbox", status: "ok", detail: `A ${backend} sandbox started and reached its gateway.` },
      ...findings,
      judgePerl(programs.perl()),
      ...judgeCaps(caps, meter.isEnforced, Number.parseInt(output, 10)),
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

function judgeCaps(caps: Caps, isEnforced: boolean, tmpKib: number): Finding[] {
  const heldBy = isEnforced ? "A systemd scope holds it to that" : "A watchdog ends one that passes that";
  const judge = (check: string, holds: boolean, detail: string, otherwise: string, fix: string): Finding =>
    holds ? { check, status: "ok", detail } : { check, status: "warn", detail: otherwise, fix };
  return [
    {
      check: "sandbox caps",
      status: "ok",
      detail:
        `A sandbox may have ${caps.maxSandboxMemoryMb} MB of memory and ${caps.maxSandboxProcesses} processes and threads. ` +
        `${heldBy}. Its private files may take ${caps.maxPrivateDiskMb} MB.`,
    },
    judge(
      "sandbox tmpfs",
      tmpKib <= TMP_BYTES / 1024,
      `A sandbox's temporary files may take ${Math.round(tmpKib / 1024)} MB.`,
      "A sandbox's temporary files are not capped.",
      "Run Tandem on Linux, with bubblewrap 0.7 or later.",
    ),
    judge(
      "sandbox user",
      process.getuid?.() !== 0,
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
    isAgents: true,
    folders,
    gateway: CLOSED_GATEWAY,
    program: "/usr/bin/env",
    launch: async ({ gatewayUrl }) => ({
      args: ["bash", "--norc", "-c", SCRIPTS.probe, "probe", new URL(gatewayUrl).port],
      env: {},
    }),
  };
}
