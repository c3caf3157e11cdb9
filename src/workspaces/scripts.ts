import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readAtMost } from "../core/files.ts";
import {
  CLOSED_GATEWAY,
  NO_REACH,
  type PrivateFolders,
  type Sandbox,
  type SandboxRequest,
} from "../core/ports/sandbox.ts";
import { wordReason } from "../core/reasons.ts";
import { ProgramFailed } from "../sandbox/child.ts";

const TIMEOUT_MS = 120_000;
const MAX_OUTPUT_BYTES = 2 ** 25;

interface Script {
  text: string;
  args: string[];
  env?: Record<string, string>;
  /** The files of its inbox, by name. */
  inputs?: Record<string, string>;
}

export type Scratch = PrivateFolders & AsyncDisposable;
export type Scripts = ReturnType<typeof createScripts>;

/** Runs Tandem's own shell scripts on what an agent has written, each in a sandbox with no network and no secret. */
export function createScripts(sandbox: Pick<Sandbox, "start">, scratch: () => Promise<Scratch>) {
  return {
    scratch,

    /** Gives the script's output. It finds the inbox of `folders` in INBOX, and their session folder in RESULTS. */
    async run(
      script: Script,
      folders: PrivateFolders,
      reach: Partial<Pick<SandboxRequest, "confinement" | "protection">>,
    ) {
      for (const [name, text] of Object.entries({ ...script.inputs, script: script.text }))
        await writeFile(join(folders.inbox, name), text);
      const child = await sandbox.start({
        ...{ confinement: NO_REACH, ...reach, folders, gateway: CLOSED_GATEWAY, program: "/usr/bin/env" },
        launch: async ({ inbox, session }) => ({
          args: ["bash", "--norc", join(inbox, "script"), ...script.args],
          env: { ...script.env, INBOX: inbox, RESULTS: session },
        }),
      });
      using _deadline = setTimeout(child.kill, TIMEOUT_MS);
      const output = await readAtMost(child.stdout, MAX_OUTPUT_BYTES);
      if (!output) void child.kill();
      const { code, stderr, passedCap } = await child.exited;
      if (passedCap) throw new ProgramFailed(code, wordReason({ code: "cap", ...passedCap }));
      if (code !== 0 || !output) throw new ProgramFailed(code, stderr);
      return output.toString();
    },
  };
}
