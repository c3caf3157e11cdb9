import { text } from "node:stream/consumers";
import { CLOSED_GATEWAY, NO_REACH } from "../core/ports/sandbox.ts";
import type { ClaudeProcessDeps } from "./claude-process.ts";

const WAIT_MS = 30_000;

/** What the CLI says its version is, run inside the sandbox as a turn would run it. */
export async function claudeVersion({
  sandbox,
  folders,
  program,
}: Pick<ClaudeProcessDeps, "sandbox" | "folders" | "program">): Promise<string> {
  await using scratch = await folders.scratch();
  const child = await sandbox.start({
    confinement: NO_REACH,
    folders: scratch,
    program: program(),
    gateway: CLOSED_GATEWAY,
    launch: async () => ({ args: ["--version"], env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" } }),
  });
  using _patience = setTimeout(child.kill, WAIT_MS);
  const [output, { code, stderr }] = await Promise.all([text(child.stdout), child.exited]);
  if (code !== 0) throw new Error(stderr.trim() || `it exited with ${code ?? "a signal"}`);
  return output.trim();
}
