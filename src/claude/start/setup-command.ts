import { addAbortListener } from "node:events";
import type { Sandbox, SandboxRequest } from "../../core/ports/sandbox.ts";
import type { TurnRequest } from "../../core/ports/turn.ts";
import type { Workspace } from "../../core/ports/workspace.ts";
import { wordReason } from "../../core/reasons.ts";
import { clip } from "../../core/text.ts";
import { SETUP_TOOL } from "../../core/tools.ts";
import type { Folders } from "../folders.ts";
import { createOutputExcerpt } from "./output-excerpt.ts";

const LIMIT_MINUTES = 15;
const EVENT = { id: "setup", tool: SETUP_TOOL };

type SetupRequest = Pick<TurnRequest, "agent" | "env" | "onEvent"> & { interrupted?: AbortSignal };

/**
 * Runs the agent's `setup` in a new checkout, in a sandbox like that of its turns, and shows it as a tool call. Gives
 * what went wrong, if anything did. Only one that was interrupted runs again.
 */
export async function runSetup(
  { sandbox, folders }: { sandbox: Sandbox; folders: Folders },
  { agent, env, onEvent, interrupted }: SetupRequest,
  workspace: Workspace,
  reach: Pick<SandboxRequest, "folders" | "gateway">,
): Promise<string | undefined> {
  const { setup } = agent;
  if (!workspace.markSetUp) return undefined;
  if (!setup) return void (await workspace.markSetUp());

  onEvent({ kind: "tool", ...EVENT, input: clip(setup, 200) });
  // Tandem is yet to write Claude's settings into the session folder, and must find no link there.
  await using scratch = await folders.scratch();
  const child = await sandbox.start({
    ...{ ...reach, confinement: agent, isAgents: true, protection: workspace.protection, program: "/usr/bin/env" },
    folders: { ...reach.folders, session: scratch.session },
    launch: async () => ({ args: ["bash", "--norc", "-ec", `exec 2>&1 </dev/null; ${setup}`], env }),
  });
  workspace.watch(child, () => true);
  const timeUp = AbortSignal.timeout(LIMIT_MINUTES * 60_000);
  using _ending = addAbortListener(AbortSignal.any([timeUp, interrupted ?? timeUp]), child.kill);
  const excerpt = createOutputExcerpt();
  child.stdout.setEncoding("utf8").on("data", excerpt.add);
  const { code, passedCap } = await child.exited;
  const output = excerpt.text();
  onEvent({
    kind: "tool_result",
    ...EVENT,
    ok: code === 0,
    preview: code === 0 ? output.slice(-200) : clip(output, 200),
  });
  if (interrupted?.aborted) return undefined;

  await workspace.markSetUp();
  if (code === 0) return undefined;
  const how = timeUp.aborted ? `was ended after ${LIMIT_MINUTES} minutes` : `failed with exit code ${code}`;
  const cap = passedCap ? ` ${wordReason({ code: "cap", ...passedCap })}` : "";
  const said = output && `\n\n${output.replace(/^/gm, "    ")}`;
  return `The setup command of this thread's checkout ${how}.${cap} The agent goes on, and has been told.${said}`;
}
