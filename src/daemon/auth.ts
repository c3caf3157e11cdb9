import { createClients } from "../auth/oauth/clients.ts";
import type { Issuer } from "../auth/oauth/issuer.ts";
import type { ProviderDeps } from "../auth/oauth/provider.ts";
import { createPassword } from "../auth/password.ts";
import { createRevocations } from "../auth/revocations.ts";
import { createTokens } from "../auth/tokens.ts";
import { createHubIssuer } from "../parachute/hub-tokens.ts";
import type { Config } from "./config.ts";

/** Every way in which a caller can prove who it is. */
export function wireAuth({ hub }: Config, deps: ProviderDeps) {
  let issuer: Promise<Issuer> | undefined;
  if (hub?.problem) deps.log.warn({}, hub.problem);
  const hubIssuer = hub && createHubIssuer(hub, deps.log);
  const revocations = createRevocations({ ...deps, hub: hubIssuer });
  const revoking = { db: deps.db, onRevoke: revocations.end };
  return {
    revocations,
    tokens: createTokens(revoking),
    password: createPassword(deps),
    clients: createClients(revoking),
    hub: hubIssuer,
    issuer() {
      issuer ??= import("../auth/oauth/issuer.ts").then(({ createIssuer }) => createIssuer(deps));
      return issuer;
    },
  };
}
