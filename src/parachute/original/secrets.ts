import { join } from "node:path";
import { z } from "zod";
import { parse } from "../../core/parse.ts";
import { EVERY_AGENT, OPERATOR } from "../../core/secret.ts";
import { CredentialInput, variableName } from "../../credentials/credentials.ts";
import { namesakeOf } from "./agents.ts";
import { agentOn, type OldAgent } from "./cast.ts";
import type { Move } from "./move.ts";

/** Brings the model credentials and the secret variables. What was a channel's becomes its agent's. */
export async function bringSecrets(move: Move, cast: OldAgent[]): Promise<void> {
  const { credentials, old } = move;
  const { claude, env } = old.credentials;
  const byAgent = <Value>(byChannel: Record<string, Value>) =>
    Object.entries(byChannel).map(([channel, value]) => [agentOn(channel, cast)?.name ?? channel, value] as const);

  // Secrets go by name, so an agent of Tandem's that merely shares the name would come into them.
  const isAnothers = async (name: string) => {
    const agent = cast.find((one) => one.name === name);
    return (
      agent !== undefined && !(await move.imported.has(`agent ${name}`)) && (await namesakeOf(move, agent)).isRival
    );
  };

  const stored = await credentials.list("credential");
  for (const [name, token] of [[OPERATOR, claude.default] as const, ...byAgent(claude.channels)]) {
    if (token === undefined) continue;
    const kind = token.trim().startsWith("sk-ant-api") ? "api-key" : "oauth-token";
    const input = () => parse(CredentialInput, { token, kind }, "It");
    await move.bring({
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
      await move.bring({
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
  move.remark(join(old.folder, ".env"), "skipped", detail);
}
