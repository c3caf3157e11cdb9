import { randomBytes } from "node:crypto";
import type Provider from "oidc-provider";
import { errors } from "oidc-provider";
import { TandemError } from "../../core/errors.ts";
import { answer, nodeExchange } from "./node-exchange.ts";
import { createProvider, type ProviderDeps } from "./provider.ts";
import { vetRegistration } from "./registration.ts";
import { resourceNamed } from "./resources.ts";

const OWNER = "owner";
const MAX_ADDRESSES = 8;

export type Issuer = ReturnType<typeof createIssuer>;

/**
 * The OAuth issuer. A client checks that the issuer is the address that it used, and the daemon has several, so each
 * method takes that address as `base`. All of them share one store.
 */
export function createIssuer(deps: ProviderDeps) {
  const providers = new Map<string, Provider>();

  function providerAt(base: string): Provider {
    const provider = providers.get(base) ?? createProvider(base, deps);
    // The address comes from the request's headers, so there may be any number.
    if (!providers.has(base) && providers.size === MAX_ADDRESSES) providers.clear();
    providers.set(base, provider);
    return provider;
  }

  /** A cookie ties a request to the browser that began it, so a link to someone else's consent page leads nowhere. */
  async function pending(base: string, request: Request) {
    const provider = providerAt(base);
    const interaction = await provider.interactionDetails(...nodeExchange(base, request)).catch((error) => {
      if (!(error instanceof errors.SessionNotFound)) throw error;
    });
    const client = interaction && (await provider.Client.find(String(interaction.params.client_id)));
    if (!interaction || !client) {
      throw new TandemError(
        "not_found",
        "This request has expired, was answered, or began in another browser. Start again from the program that asked.",
      );
    }
    const params = interaction.params as Record<"redirect_uri" | "resource" | "scope", string>;
    return { provider, interaction, client, params };
  }

  return {
    serve: (base: string, request: Request, body?: string) => answer(providerAt(base), request, body),

    async register(base: string, request: Request, body: string): Promise<Response> {
      const vetted = await vetRegistration(deps.db, body);
      return vetted instanceof Response ? vetted : answer(providerAt(base), request, JSON.stringify(vetted));
    },

    /** What a program asks the owner for. The scope for reading comes first. */
    async describe(base: string, request: Request) {
      const { client, params } = await pending(base, request);
      return {
        name: client.clientName ?? "",
        redirectUri: params.redirect_uri,
        channel: resourceNamed(params.resource, base)?.channel,
        scopes: params.scope.split(" "),
      };
    },

    /** Grants those of `scopes` that were asked for, or refuses if there are none. Gives the browser's next address. */
    async decide(base: string, request: Request, scopes: string[]): Promise<string> {
      const { provider, interaction, client, params } = await pending(base, request);
      const granted = params.scope.split(" ").filter((scope) => scopes.includes(scope));
      if (granted.length === 0) {
        interaction.result = { error: "access_denied", error_description: "The owner refused." };
      } else {
        const grant = new provider.Grant({ accountId: OWNER, clientId: client.clientId });
        // People type this id, and one that began with a dash would read as an option.
        grant.jti = randomBytes(6).toString("hex");
        grant.addResourceScope(params.resource, granted.join(" "));
        interaction.result = { login: { accountId: OWNER }, consent: { grantId: await grant.save() } };
      }
      await interaction.persist();
      return interaction.returnTo;
    },
  };
}
