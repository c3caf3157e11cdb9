import { addAbortListener } from "node:events";
import type { Agent } from "../core/agent.ts";
import { hasCode, isRefusal, messageOf, RetryLater } from "../core/errors.ts";
import type { CheckRequest, CheckResult } from "../core/job.ts";
import type { GatewayServices } from "../core/ports/gateway.ts";
import { CLOSED_GATEWAY } from "../core/ports/sandbox.ts";
import { wordReason } from "../core/reasons.ts";
import { oneLine } from "../core/text.ts";
import type { ClaudeProcessDeps } from "./claude-process.ts";
import { prepareSideSandbox } from "./side-sandbox.ts";

const LIMIT_SECONDS = 60;
const OUTPUT_KEPT = 500_000;

/** What an agent's commands get of its secrets. */
type SecretsOf = (agent: Agent) => Promise<{ env: Record<string, string> } & Pick<GatewayServices, "hostSecrets">>;

const fault = (detail: string): CheckResult => ({ is: "fault", detail });

/** Runs the `when` of jobs on this machine, with the agent's files, network and secrets, and no way to the model. */
export function createJobChecks(deps: ClaudeProcessDeps, secretsOf: SecretsOf) {
  const running = new Map<CheckRequest, AbortController>();

  async function runIn(request: CheckRequest, interrupted: AbortSignal): Promise<CheckResult> {
    const { audience, command } = request;
    // A checkout is a thread's, and what a command notes down there would be gone at its next run.
    const agent: Agent =
      request.agent.checkout === "per-thread"
        ? { ...request.agent, checkout: "in-place", workspace: undefined }
        : request.agent;
    const { env, hostSecrets } = await secretsOf(agent);
    const refused = new Set<string>();
    await using cleanUp = new AsyncDisposableStack();
    const { workspace, base } = await prepareSideSandbox(deps, { agent, audience }, cleanUp);
    const child = await deps.sandbox.start({
      ...base,
      gateway: { ...CLOSED_GATEWAY, hostSecrets, onRefused: (target) => void refused.add(target) },
      program: "/usr/bin/env",

      launch: async () => ({ args: ["bash", "--norc", "-c", `exec </dev/null; ${command}`], env }),
    });
    cleanUp.defer(child.kill);
    workspace.watch(child, () => true);
    const timeUp = AbortSignal.timeout(LIMIT_SECONDS * 1000);
    using _ending = addAbortListener(AbortSignal.any([timeUp, interrupted]), child.kill);
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (text) => {
      if (output.length <= OUTPUT_KEPT) output += text;
    });

    const { code, stderr, passedCap } = await child.exited;
    if (code === 0)
      return {
        is: "news",
        output:
          output.length > OUTPUT_KEPT
            ? `${output.slice(0, OUTPUT_KEPT).toWellFormed()}\n(The rest is left out.)`
            : output,
      };
    if (interrupted.aborted) throw new RetryLater("The command was interrupted.", new Date());
    if (passedCap) return fault(wordReason({ code: "cap", ...passedCap }));
    if (timeUp.aborted) return fault(`"when" was ended after ${LIMIT_SECONDS} seconds.`);
    const [host] = refused;
    if (host) return fault(`"when" may not reach ${host}. List that under the agent's "egress".`);
    if (code === 1) return { is: "nothing" };
    return fault(`"when" exited with ${code}${stderr.trim() && ` (${oneLine(stderr.slice(-300), 300)})`}.`);
  }

  return {
    async run(request: CheckRequest): Promise<CheckResult> {
      const interruption = new AbortController();
      running.set(request, interruption);
      try {
        return await runIn(request, interruption.signal);
      } catch (error) {
        if (isRefusal(error) || hasCode(error, "sandbox_unavailable")) return fault(messageOf(error));
        throw error;
      } finally {
        running.delete(request);
      }
    },

    /** Those that are running. */
    all: () => [...running.keys()],

    /** Ends those of one agent, or all. Each is run again. */
    interrupt(definitionId?: string): void {
      for (const [{ agent }, interruption] of running)
        if ((definitionId ?? agent.definitionId) === agent.definitionId) interruption.abort();
    },
  };
}
