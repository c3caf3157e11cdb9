import { hash } from "node:crypto";
import { IncomingMessage, ServerResponse } from "node:http";
import { Socket } from "node:net";
import type Provider from "oidc-provider";
import { errors } from "oidc-provider";
import { z } from "zod";
import { messageOf, TandemError } from "../../core/errors.ts";
import { LOOPBACK_NAMES } from "../../core/loopback.ts";
import { parse, parseJson } from "../../core/parse.ts";
import { oneLine } from "../../core/text.ts";
import type { Db } from "../../db/database.ts";
import { createProvider, type ProviderDeps } from "./provider.ts";
import { resourceNamed } from "./resources.ts";

const OWNER = "owner";
const MAX_ADDRESSES = 8;

const MAX_PER_MINUTE = 30;

/** Without Origin, the provider adds no CORS header. */
const PASSED_HEADERS = ["accept", "authorization", "content-type", "cookie"];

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
      // A second press of a button changes nothing.
      if (interaction.result) return interaction.returnTo;
      const granted = params.scope.split(" ").filter((scope) => scopes.includes(scope));
      if (granted.length === 0) {
        interaction.result = { error: "access_denied", error_description: "The owner refused." };
      } else {
        const grant = new provider.Grant({ accountId: OWNER, clientId: client.clientId });
        // People type this id, so it has no dash. It comes from the request, so that two answers at once make one grant.
        grant.jti = hash("sha256", interaction.uid).slice(0, 12);
        grant.addResourceScope(params.resource, granted.join(" "));
        interaction.result = { login: { accountId: OWNER }, consent: { grantId: await grant.save() } };
      }
      await interaction.persist();
      return interaction.returnTo;
    },
  };
}

/** Schemes that a browser or the system acts on by itself, so that no app can have claimed them. */
const NO_APP_SCHEME =
  /^(https?|wss?|s?ftps?|file|filesystem|blob|data|about|jar|view-source|intent|mailto|tel|sms|smb|afp|nfs|dav|ssh|telnet|gopher|resource|search|shell|.*script|.*-extension|(chrome|edge|microsoft-edge|brave|opera|moz|ms|x-safari|x-apple)([-.].*)?|.*-ms|web\+.*):$/;

const redirect = z
  .string()
  .max(2000)
  .refine((uri) => {
    const { protocol, hostname = "" } = URL.parse(uri) ?? {};
    if (protocol === "http:") return LOOPBACK_NAMES.includes(hostname);
    return protocol === "https:" || (protocol !== undefined && !NO_APP_SCHEME.test(protocol));
  }, "must be an https URL, an http URL on 127.0.0.1 or localhost, or a URL of an app's own scheme");

/** All that is kept of a registration. Other metadata, such as `jwks_uri`, would have the provider fetch a stranger's URL. */
const Registration = z.object({
  client_name: z
    .string()
    .nullish()
    // Invisible characters, such as a change of writing direction, could disguise a name on the consent page.
    .transform((name) => oneLine(name?.replace(/\p{Cf}/gu, "") ?? "", 100) || "An unnamed program"),
  redirect_uris: z.array(redirect).min(1).max(10),
});

/** What to register for this request body, or the refusal that RFC 7591 names. */
async function vetRegistration(db: Db, body: string): Promise<z.output<typeof Registration> | Response> {
  const recent = await db
    .selectFrom("oauth_records")
    .select("id")
    .where("kind", "=", "Client")
    .where("created_at", ">", new Date(Date.now() - 60_000).toISOString())
    .execute();
  if (recent.length >= MAX_PER_MINUTE) {
    const error_description = `${MAX_PER_MINUTE} clients have registered within a minute. Wait a minute, and try again.`;
    return Response.json(
      { error: "too_many_requests", error_description },
      { status: 429, headers: { "retry-after": "60" } },
    );
  }
  try {
    return parse(Registration, parseJson(body, "The registration"), "The registration");
  } catch (cause) {
    const error_description = messageOf(cause);
    const error = error_description.startsWith('"redirect_uris') ? "invalid_redirect_uri" : "invalid_client_metadata";
    return Response.json({ error, error_description }, { status: 400 });
  }
}

/** A request as Node's server would hand it over, had it come straight to the issuer's own address. */
function nodeExchange(issuer: string, request: Request, body = ""): [IncomingMessage, ServerResponse] {
  const { host, protocol, origin } = new URL(issuer);
  const { pathname, search } = new URL(request.url);
  const incoming = Object.assign(new IncomingMessage(new Socket()), {
    method: request.method,
    url: pathname.replace(/^\/agent(?=\/)/, "") + search,
    // Express's name for a mount path, which the provider puts before its own.
    baseUrl: issuer.slice(origin.length),
    complete: true,
    headers: {
      ...Object.fromEntries([...request.headers].filter(([name]) => PASSED_HEADERS.includes(name))),
      host,
      "x-forwarded-proto": protocol.slice(0, -1),
      "content-length": String(Buffer.byteLength(body)),
    },
  });
  incoming.push(body);
  incoming.push(null);
  return [incoming, new ServerResponse(incoming)];
}

/** Has the provider, which is a Koa app, answer a `Request`. */
async function answer(provider: Provider, request: Request, body?: string): Promise<Response> {
  const [incoming, outgoing] = nodeExchange(provider.issuer, request, body);
  let text: string | undefined;
  function end(whole?: string): void {
    text = whole;
  }
  await provider.callback()(incoming, Object.assign(outgoing, { end }));
  const headers = Object.entries(outgoing.getHeaders()).flatMap(([name, values]) =>
    [values].flat().map((value): [string, string] => [name, String(value)]),
  );
  return new Response(text, { status: outgoing.statusCode, headers });
}
