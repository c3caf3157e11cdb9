import { createECDH, ECDH } from "node:crypto";
import { z } from "zod";
import { TandemError } from "../core/errors.ts";
import type { Log } from "../core/log.ts";
import type { PushNews } from "../core/push-news.ts";
import { type Db, type Row, transact } from "../db/database.ts";
import type { Secrets } from "../db/secrets.ts";

/** Those of Chrome, Firefox, Safari and Edge. A browser names the address, so any other could aim the daemon anywhere. */
const PUSH_SERVICES =
  /^https:\/\/((fcm|android)\.googleapis\.com|jmt17\.google\.com|[\w.-]+\.(push\.services\.mozilla\.com|push\.apple\.com|notify\.windows\.com))$/;
const TIMEOUT_MS = 10_000;
/** Whom a push service may write to. Apple refuses a local address here. */
const NO_CONTACT = "mailto:tandem@example.com";

function isCurvePoint(key: string): boolean {
  try {
    return ECDH.convertKey(key, "prime256v1", "base64url").length === 65;
  } catch {
    return false;
  }
}

export const Subscription = z.object({
  endpoint: z
    .url()
    .max(2000)
    .transform((url) => new URL(url).href),
  keys: z.object({
    p256dh: z
      .string()
      .regex(/^[\w-]{87}=?$/)
      .refine(isCurvePoint, "must be the browser's public key"),
    auth: z.string().regex(/^[\w-]{22}(==)?$/, "must be 16 bytes, as base64url"),
  }),
});

/** `refused` is for good, and `down` is worth another try. */
export type Pushed = "taken" | "refused" | "down";

interface PushDeps {
  db: Db;
  secrets: Pick<Secrets, "derive">;
  log: Log;
  publicUrl?: URL;
  /** A push service of the owner's own. */
  pushUrl?: string;
}

export type Push = ReturnType<typeof createPush>;

/** Web Push to signed-in browsers. The service in between carries only what is encrypted for the browser. */
export function createPush({ db, secrets, log, publicUrl, pushUrl }: PushDeps) {
  const library = () => import("web-push");
  const isPushService = ({ origin }: URL) => PUSH_SERVICES.test(origin) || origin === URL.parse(pushUrl ?? "")?.origin;

  /** Derives the keys from the secret key, so that a backup without that key lets nobody push to a phone. */
  function vapidKeys(): { publicKey: string; privateKey: string } {
    const [curve, secret] = [createECDH("prime256v1"), secrets.derive("web push")];
    curve.setPrivateKey(secret);
    return { publicKey: curve.getPublicKey("base64url"), privateKey: secret.toString("base64url") };
  }

  async function sendOne(
    { endpoint, keys_json }: Row<"push_subscriptions">,
    news: PushNews,
    until: Date,
  ): Promise<Pushed> {
    const url = new URL(endpoint);
    if (!isPushService(url)) return "refused";
    const subject =
      publicUrl?.protocol === "https:" && /\.(?!local$)\w+$/.test(publicUrl.hostname) ? publicUrl.origin : NO_CONTACT;
    const { headers, body } = (await library()).generateRequestDetails(
      { endpoint, keys: JSON.parse(keys_json) },
      JSON.stringify(news),
      {
        vapidDetails: { subject, ...vapidKeys() },
        TTL: Math.max(0, Math.round((until.getTime() - Date.now()) / 1000)),
        urgency: "high",
      },
    );
    // `fetch` adds a length of its own, and a dispatcher other than Node's refuses the two.
    const { "Content-Length": _, ...sent } = headers;
    const request = { method: "POST", headers: sent, body: new Uint8Array(body), redirect: "manual" } as const;
    const response = await fetch(url, { ...request, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => undefined);
    await response?.body?.cancel();
    if (response?.ok) return "taken";
    const status = response?.status;
    log.warn({ service: url.host, status }, "a push was not taken");
    if (status === 404 || status === 410)
      await db.deleteFrom("push_subscriptions").where("endpoint", "=", endpoint).execute();
    return status === undefined || status === 429 || status >= 500 ? "down" : "refused";
  }

  return {
    publicKey: async () => vapidKeys().publicKey,

    async subscribe(signInId: string, person: string, { endpoint, keys }: z.infer<typeof Subscription>): Promise<void> {
      const url = new URL(endpoint);
      if (!isPushService(url)) {
        const fix = `If it is the owner's own, they can set TANDEM_PUSH_URL to ${url.origin}.`;
        throw new TandemError("invalid_request", `Tandem does not know the push service at ${url.host}. ${fix}`);
      }
      await transact(db, async (tx) => {
        // The browser may have been someone else's, whose news must no longer reach it.
        await tx
          .deleteFrom("push_subscriptions")
          .where((row) => row.or({ sign_in_id: signInId, endpoint }))
          .execute();
        await tx
          .insertInto("push_subscriptions")
          .values({ sign_in_id: signInId, person, endpoint, keys_json: JSON.stringify(keys) })
          .execute();
      });
    },

    unsubscribe: (signInId: string) => db.deleteFrom("push_subscriptions").where("sign_in_id", "=", signInId).execute(),

    /** Pushes to the browsers in which a person is still signed in, or to one. A service drops the news at `until`. */
    async send(to: { person: string } | { sign_in_id: string }, news: PushNews, until: Date): Promise<Pushed[]> {
      const subscriptions = await db
        .selectFrom("push_subscriptions")
        .selectAll()
        .where((row) => row.and(to))
        .where(
          "sign_in_id",
          "in",
          db.selectFrom("tokens").select("id").where("expires_at", ">", new Date().toISOString()),
        )
        .execute();
      return Promise.all(subscriptions.map((one) => sendOne(one, news, until)));
    },
  };
}
