import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { TandemError } from "../core/errors.ts";
import type { Hub } from "../core/ports/hub.ts";
import { decodeText, oneLine } from "../core/text.ts";

const TIMEOUT_MS = 5000;

const Refusal = z.object({ error: z.string(), error_description: z.string().optional() });

/** Calls the hub. A refusal is `hub_refused`, with the hub's reason for the caller to quote; any other failure is `hub_unavailable`. */
export async function callHub<Answer extends z.ZodType>(
  hub: Hub,
  path: string,
  answer: Answer,
  init: RequestInit = {},
): Promise<z.output<Answer>> {
  const unavailable = (what: string) =>
    new TandemError("hub_unavailable", `The hub at ${hub.url} ${what}. Start it, or set PARACHUTE_HUB_ORIGIN.`);
  const response = await fetch(hub.url + path, {
    ...init,
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw unavailable("does not answer");
  });
  const body: unknown = await response.json().catch(() => undefined);
  const refusal = init.method === "POST" && [400, 401, 403].includes(response.status) && Refusal.safeParse(body).data;
  if (refusal) {
    const reason = oneLine(refusal.error_description ?? refusal.error, 300).replace(/\.$/, "");
    throw new TandemError("hub_refused", `the hub says: ${reason}`, { hub_status: response.status });
  }
  const parsed = response.ok ? answer.safeParse(body) : undefined;
  if (!parsed?.success) throw unavailable(`gave an answer to ${path} that is not a hub's (status ${response.status})`);
  return parsed.data;
}

const fileOf = ({ home }: Hub) => join(home, "operator.token");

/** The token of the hub's admin. It is read each time, because the hub replaces it now and then. */
export async function readOperatorToken(hub: Hub): Promise<string> {
  const text = await readFile(fileOf(hub))
    .then(decodeText)
    .catch((error) => {
      throw badOperatorToken(hub, error instanceof TandemError ? "is not UTF-8 text" : "cannot be read");
    });
  const token = text.trim();
  if (/^[\x21-\x7e]+$/.test(token)) return token;
  throw badOperatorToken(hub, "does not hold a token");
}

export function badOperatorToken(hub: Hub, problem: string): TandemError {
  return new TandemError(
    "hub_refused",
    `${fileOf(hub)} ${problem}, so the hub mints no tokens. Run \`parachute auth rotate-operator\` for a new one.`,
  );
}
