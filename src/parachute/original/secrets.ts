import { join } from "node:path";
import { z } from "zod";
import { parse } from "../../core/parse.ts";
import { EVERY_AGENT, OPERATOR } from "../../core/secret.ts";
import { CredentialInput, variableName } from "../../credentials/credentials.ts";
import { namesakeOf } from "./agents.ts";
import type { ImportRun } from "./import-run.ts";
import { agentOn, type OldAgent } from "./old-agents.ts";

/** Brings the model credentials and the secret variables. What was a channel's becomes its agent's. */
export async function importSecrets(run: ImportRun, agents: OldAgent[]): Promise<void> {
  const { credentials, old } = run;
  const { claude, env } = old.credentials;
  const byAgent = <Value>(byChannel: Record<string, Value>) =>
    Object.entries(byChannel).map(([channel, value]) => [agentOn(channel, agents)?.name ?? channel, value] as const);

  // Secrets go by name, so an agent of Tandem's that merely shares the name would come into them.
  const isAnothers = async (name: string) => {
    const agent = agents.find((one) => one.name === name);
    return agent !== undefined && !(await run.imported.has(`agent ${name}`)) && (await namesakeOf(run, agent)).isRival;
  };

  const stored = await credentials.list("credential");
  for (const [name, token] of [[OPERATOR, claude.default] as const, ...byAgent(claude.channels)]) {
    if (token === undefined) continue;
    const kind = token.trim().startsWith("sk-ant-api") ? "api-key" : "oauth-token";
    const input = () => parse(CredentialInput, { token, kind }, "It");
    await run.importItem({
      what: `credential ${name}`,
      exists:
        name === OPERATOR
          ? await credentials.has(name)
          : stored.some((one) => one.name === name) || (await isAnothers(name)),
      prepare: () => `${input().kind === "api-key" ? "An API key" : "A subscription token"}, stored encrypted.`,
      write: () => credentials.save(name, input()),
    });
  }

  const variables = await credentials.list("env");
  for (const [scope, values] of [[EVERY_AGENT, env.default] as const, ...byAgent(env.channels)]) {
    for (const [name, value] of Object.entries(values)) {
      await run.importItem({
        what: `secret ${name} of ${scope || "all agents"}`,
        exists: variables.some((one) => one.scope === scope && one.name === name) || (await isAnothers(scope)),
        prepare: () => parse(z.object({ name: variableName }), { name }, "It") && "Stored encrypted.",
        write: () => credentials.saveVariable(scope, name.trim(), value),
      });
    }
  }

  const names = Object.keys(old.variables);
  if (names.length === 0) return;
  const detail = `Tandem reads no .env. If you still need ${names.join(", ")}, set that where you start Tandem.`;
  run.remark(join(old.folder, ".env"), "skipped", detail);
}
