import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { ServerFault } from "../core/ports/gateway.ts";
import { oneLine } from "../core/text.ts";
import { TOOL_SERVER } from "../core/tools.ts";

/** The CLI reads no message while it connects, so a try at a server that says nothing holds a turn up for 30 seconds. */
const SILENT_PAUSE_MS = 10 * 60_000;
const START_MS = 35_000;
const TIMED_OUT = /timed? ?out/i;

/** The statuses of a server that has not failed. */
export const WORKING = ["connected", "pending"];

const Status = z.object({
  mcpServers: z.array(z.object({ name: z.string(), status: z.string(), error: z.string().optional() })),
});
type Server = z.infer<typeof Status>["mcpServers"][number];

type Ask = (subtype: string, fields?: object) => Promise<unknown>;

export type McpServerWatch = ReturnType<typeof watchMcpServers>;

/** Follows the MCP servers that a process has besides Tandem's own, and has the CLI try again those that have failed. */
export function watchMcpServers() {
  /** By server, what the gateway last saw go wrong. The CLI's own words for that hide the cause. */
  const faults = new Map<string, string>();
  /** Servers that have dropped their session, though the CLI still lists them as connected. */
  const lost = new Set<string>();
  /** By server, when it was found not to answer. */
  const silentSince = new Map<string, number>();
  let told: string[] = [];
  let hasStarted = false;

  /** The first time, it waits for those that are still connecting, as the first message would. */
  async function statusOf(ask: Ask): Promise<Server[]> {
    const since = performance.now();
    for (;;) {
      const servers = Status.safeParse(await ask("mcp_status")).data?.mcpServers ?? [];
      const waited = performance.now() - since;
      hasStarted ||= waited > START_MS || servers.every(({ status }) => status !== "pending");
      if (hasStarted) return servers;
      await sleep(Math.min(20 + waited / 20, 500));
    }
  }

  async function failedOf(ask: Ask): Promise<Server[]> {
    const servers = await statusOf(ask);
    const failed = servers.filter(({ name, status }) => name !== TOOL_SERVER && !WORKING.includes(status));
    for (const { name, error = "" } of failed)
      if (TIMED_OUT.test(error) && !silentSince.has(name)) silentSince.set(name, performance.now());
    return failed;
  }

  const isDue = (name: string) =>
    performance.now() - (silentSince.get(name) ?? Number.NEGATIVE_INFINITY) > SILENT_PAUSE_MS;

  return {
    onFault(name: string, fault: ServerFault | undefined): void {
      if (fault?.isSessionLost) lost.add(name);
      if (fault) faults.set(name, fault.cause);
      else faults.delete(name);
    },

    /**
     * Call it before each turn. `isNew` says that the process has only just tried them all. Gives a sentence for each
     * server that is missing, and of those the `news`, which Claude has not been told.
     */
    async check(ask: Ask, { isNew }: { isNew: boolean }): Promise<{ missing: string[]; news: string[] }> {
      let failed = await failedOf(ask);
      const due = isNew ? [] : [...new Set([...failed.map(({ name }) => name), ...lost])].filter(isDue);
      for (const serverName of due) {
        for (const known of [faults, lost, silentSince]) known.delete(serverName);
        await ask("mcp_reconnect", { serverName });
      }
      if (due.length > 0) failed = await failedOf(ask);
      const missing = failed.map((server) => `${faults.get(server.name) ?? causeOf(server)} Its tools are missing.`);
      const news = missing.filter((text) => !told.includes(text));
      told = missing;
      return { missing, news };
    },
  };
}

/** For a failure that the gateway has not seen, as of a program in the sandbox. */
function causeOf({ name, status, error = "" }: Server): string {
  const subject = `The MCP server "${name}"`;
  if (status === "needs-auth") return `${subject} needs a sign-in. For that, add it to the agent's own MCP servers.`;
  if (/not found in \$PATH|ENOENT/.test(error))
    return `${subject} cannot start, since its command is not in the sandbox. Check the command and the agent's path.`;
  if (error.includes("Connection closed"))
    return `${subject} ended as soon as it had started. Run its command in the agent's terminal to see why.`;
  if (TIMED_OUT.test(error)) return `${subject} does not answer, and is left alone for ten minutes.`;
  return `${subject} failed to connect (${oneLine(error, 200) || status}).`;
}
