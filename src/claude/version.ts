import { text } from "node:stream/consumers";
import type { Confinement } from "../model/reach.ts";
import type { ResidentDeps } from "./resident.ts";

const NOTHING: Confinement = { filesystem: "workspace", mounts: [], path: [], network: "restricted", egress: [] };
const PATIENCE_MS = 30_000;

/** What the CLI says its version is, run inside the sandbox as a turn would run it. */
export async function claudeVersion({ sandbox, folders, program }: Omit<ResidentDeps, "log">): Promise<string> {
  await using scratch = await folders.scratch();
  const child = await sandbox.start({
    confinement: NOTHING,
    folders: scratch,
    program: program(),
    gateway: {
      admit: async () => ({ refused: "This is only a check." }),
      toolServers: {},
      remoteServers: {},
      onRefused() {},
    },
    launch: async () => ({ args: ["--version"], env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" } }),
  });
  using _patience = setTimeout(child.kill, PATIENCE_MS);
  const [output, { code, stderr }] = await Promise.all([text(child.stdout), child.exited]);
  if (code !== 0) throw new Error(stderr.trim() || `it exited with ${code ?? "a signal"}`);
  return output.trim();
}
