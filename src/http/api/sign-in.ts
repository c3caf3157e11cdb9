import { serialize } from "hono/utils/cookie";
import { z } from "zod";
import { NewPassword } from "../../auth/password.ts";
import { TandemError } from "../../core/errors.ts";
import { isOwner } from "../../core/principal.ts";
import { oneLine } from "../../core/text.ts";
import { cookieName } from "../authenticate.ts";
import { isThroughHub } from "../base-url.ts";
import { type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const SignIn = z.object({
  id: z.string(),
  browser: z.string(),
  current: z.boolean(),
  created_at: z.string(),
  expires_at: z.string(),
});

/** How the owner's browser gets its cookie, and loses it. */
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

  async function signIn(request: Request, hubTokenId?: string) {
    const { token, expires_at } = await tokens.mintSignIn(
      oneLine(request.headers.get("user-agent") ?? "Unknown browser", 200),
      hubTokenId,
    );
    return cookie(request, token, new Date(expires_at));
  }

  return [
    route("GET /sign-in", {
      summary: "Use up a one-time link, and go on to the web app",
      scope: "public",
      query: z.object({ code: z.string().default("") }),
      answer: "text/plain",
      async handle({ query, request, principal }) {
        const isGood = (await tokens.redeem("link", query.code)) !== undefined;
        const isSignedIn = isOwner(principal);
        // Relative, so that it holds under a proxy's prefix.
        const location = isGood || isSignedIn ? "app/" : "app/?link=used";
        return new Response(null, {
          status: 302,
          headers: { location, ...(isGood && !isSignedIn && (await signIn(request))) },
        });
      },
    }),
    route("GET /api/session", {
      summary: "Say whether this browser is signed in, and whether a password or a hub would do",
      scope: "public",
      answer: z.object({
        signedIn: z.boolean(),
        passwordSet: z.boolean(),
        demo: z.boolean(),
        hub: z.object({ origin: z.string(), isProxy: z.boolean() }).optional(),
      }),
      handle: async ({ principal, request }) => ({
        signedIn: isOwner(principal),
        passwordSet: await password.isSet(),
        demo,
        hub: hub && { origin: hub.origin, isProxy: isThroughHub(request, services) },
      }),
    }),
    route("POST /api/session", {
      summary: "Sign in with the password",
      scope: "public",
      body: z.object({ password: z.string().max(1000) }),
      async handle({ body, request }) {
        await password.check(body.password);
        return Response.json({ ok: true }, { headers: await signIn(request) });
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
        return Response.json({ ok: true }, { headers: await signIn(request, holder.id) });
      },
    }),
    route("DELETE /api/session", {
      summary: "Sign this browser out",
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
        signIns: (await tokens.list("sign-in")).map(({ id, label = "", created_at, expires_at }) => ({
          id,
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
      async handle() {
        const { token, expires_at } = await tokens.mintLink();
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
