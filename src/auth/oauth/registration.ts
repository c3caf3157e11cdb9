import { z } from "zod";
import { messageOf } from "../../core/errors.ts";
import { parse, parseJson } from "../../core/parse.ts";
import { oneLine } from "../../core/text.ts";
import type { Db } from "../../db/database.ts";

const MAX_PER_MINUTE = 30;

const redirect = z
  .string()
  .max(2000)
  .refine((uri) => {
    const { protocol, hostname = "" } = URL.parse(uri) ?? {};
    return protocol === "https:" || (protocol === "http:" && ["127.0.0.1", "localhost", "[::1]"].includes(hostname));
  }, "must be an https URL, or an http URL on 127.0.0.1 or localhost");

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
export async function vetRegistration(db: Db, body: string): Promise<z.output<typeof Registration> | Response> {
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
