import { serialize } from "hono/utils/cookie";
import { z } from "zod";
import { NewPassword } from "../../auth/password.ts";
import { FIRST_OWNER } from "../../core/audience.ts";
import { TandemError } from "../../core/errors.ts";
import { isOwner, type Principal, personOf } from "../../core/principal.ts";
import { oneLine } from "../../core/text.ts";
import { cookieIn, cookieName } from "../authenticate.ts";
import { isThroughHub } from "../base-url.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const isSignedIn = (principal: Principal) => isOwner(principal) || principal.isMember === true;

const SignIn = z.object({
  id: z.string(),
  browser: z.string(),
  person: z.string().optional(),
  current: z.boolean(),
  created_at: z.string(),
  expires_at: z.string(),
});

/** A chat app fetches each link that is sent in it, which would use up an invitation before its person has seen it. */
const isLinkPreview = ({ headers }: Request) =>
  headers.get("sec-fetch-mode") !== "navigate" &&
  /bot\b|whatsapp|facebookexternalhit|preview/i.test(headers.get("user-agent") ?? "");

/** How a browser gets its cookie, and loses it. */
export function signInRoutes(
  services: Uses<"tokens" | "password" | "demo" | "publicUrl" | "hub" | "installId">,
): Route[] {
  const { tokens, password, demo, publicUrl, hub } = services;

  function cookie({ headers }: Request, value: string, expires: Date) {
    const secure = headers.get("x-forwarded-proto") === "https" || Boolean(headers.get("origin")?.startsWith("https:"));
    return {
      "set-cookie": serialize(cookieName(services), value, {
        httpOnly: true,
        sameSite: "Lax",
        path: "/",
        secure,
        expires,
      }),
    };
  }

  async function signIn(request: Request, person: string, hubTokenId?: string) {
    const { token, expires_at } = await tokens.mintSignIn(
      person,
      oneLine(request.headers.get("user-agent") ?? "Unknown browser", 200),
      hubTokenId,
    );
    return cookie(request, token, new Date(expires_at));
  }

  return [
    route("GET /sign-in", {
      summary: "Use up a one-time link, and go on to the web app",
      scope: "public",
      memberScope: "public",
      query: z.object({ code: z.string().default("") }),
      answer: "text/plain",
      async handle({ query, request, principal }) {
        // Relative, so that it holds under a proxy's prefix.
        const goTo = (query: string, headers = {}) =>
          new Response(null, { status: 302, headers: { location: `app/${query}`, ...headers } });
        if (isLinkPreview(request)) return goTo("");
        const invited = (await tokens.verify("link", query.code))?.person;
        // An owner who tries out someone's invitation stays who they are, and leaves it for them.
        if (invited && isOwner(principal) && invited !== personOf(principal)) return goTo("?link=other");
        const person = (await tokens.redeem("link", query.code))?.person;
        if (!person) return goTo(isSignedIn(principal) ? "" : "?link=used");
        return goTo("", isSignedIn(principal) && personOf(principal) === person ? {} : await signIn(request, person));
      },
    }),
    route("GET /api/session", {
      summary: "Say whether this browser is signed in, and whether a password or a hub would do. It renews the sign-in",
      scope: "public",
      memberScope: "public",
      answer: z.object({
        signedIn: z.boolean(),
        role: z.enum(["owner", "member"]).optional(),
        person: z.string().optional().describe("The id of whoever is signed in."),
        passwordSet: z.boolean(),
        demo: z.boolean(),
        hub: z.object({ origin: z.string(), isProxy: z.boolean() }).optional(),
      }),
      async handle({ principal, request }) {
        const session = {
          signedIn: isSignedIn(principal),
          role: isOwner(principal) ? ("owner" as const) : principal.isMember ? ("member" as const) : undefined,
          person: isSignedIn(principal) ? personOf(principal) : undefined,
          passwordSet: await password.isSet(),
          demo,
          hub: hub && { origin: hub.origin, isProxy: isThroughHub(request, services) },
        };
        const end = principal.isBrowser ? await tokens.renewSignIn(principal) : undefined;
        return end
          ? Response.json(session, { headers: cookie(request, cookieIn(request.headers, services) ?? "", end) })
          : session;
      },
    }),
    route("POST /api/session", {
      summary: "Sign in with the password",
      scope: "public",
      body: z.object({ password: z.string().max(1000) }),
      async handle({ body, request }) {
        await password.check(body.password);
        return Response.json({ ok: true }, { headers: await signIn(request, FIRST_OWNER) });
      },
    }),
    route("POST /api/session/hub", {
      summary: "Sign in with an admin token of the hub's",
      scope: "public",
      body: z.object({ token: z.string() }),
      async handle({ body, request }) {
        const holder = await hub?.verify(body.token);
        if (!holder || !isOwner(holder)) {
          throw new TandemError(
            "unauthorized",
            "Tandem does not take that for an admin token of its hub. Run `tandem doctor` to check the hub, or use the link from `tandem open`.",
          );
        }
        return Response.json({ ok: true }, { headers: await signIn(request, FIRST_OWNER, holder.id) });
      },
    }),
    route("DELETE /api/session", {
      summary: "Sign this browser out",
      memberScope: "public",
      async handle({ principal, request }) {
        const own = (await tokens.list("sign-in")).find(({ id }) => id === principal.id);
        if (own) await tokens.revoke(own.id);
        return Response.json({ ok: true }, { headers: cookie(request, "", new Date(0)) });
      },
    }),
    route("GET /api/sign-ins", {
      summary: "List the signed-in browsers",
      answer: z.object({ signIns: z.array(SignIn) }),
      handle: async ({ principal }) => ({
        signIns: (await tokens.list("sign-in")).map(({ id, person, label = "", created_at, expires_at }) => ({
          id,
          person,
          created_at,
          expires_at,
          browser: label,
          current: id === principal.id,
        })),
      }),
    }),
    route("DELETE /api/sign-ins/:id", {
      summary: "Sign a browser out",
      handle: ({ params }) => tokens.revoke(params.id),
    }),
    route("POST /api/sign-in-links", {
      summary: "Make the code of a link that signs in once, within an hour, at /sign-in",
      answer: z.object({ code: z.string(), expires_at: z.string(), publicUrl: z.string().optional() }),
      status: 201,
      async handle({ principal }) {
        const { token, expires_at } = await tokens.mintLink(personOf(principal));
        return { code: token, expires_at, publicUrl: publicUrl?.href };
      },
    }),
    route("PUT /api/password", {
      summary: "Set the password",
      body: z.object({ password: NewPassword }),
      handle: ({ body }) => password.set(body.password),
    }),
    route("DELETE /api/password", {
      summary: "Remove the password",
      handle: () => password.remove(),
    }),
  ];
}
