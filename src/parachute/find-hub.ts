import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { hasCode, messageOf } from "../core/errors.ts";
import { parseJsonFile } from "../core/parse.ts";
import type { Hub } from "../core/ports/hub.ts";

const USUAL_ORIGIN = "http://127.0.0.1:1939";

export const hubOrigin = z
  .url({ protocol: /^https?$/, error: "must be an http or https URL" })
  .transform((url) => new URL(url).origin);

const unlessBlank = (text: z.ZodType<string>) =>
  z.preprocess((value) => (typeof value === "string" ? value.trim() : value) || undefined, text.optional());
const ExposeState = z.object({ hubOrigin: unlessBlank(hubOrigin), canonicalFqdn: unlessBlank(z.hostname()) });

interface HubSettings {
  home: string;
  origin?: string;
  otherOrigins?: string[];
}

/** The hub that the environment names, or else the one installed in `home`. */
export function findHub({ home, origin: named, otherOrigins = [] }: HubSettings): Hub | undefined {
  const isInstalled = ["services.json", "operator.token"].some((name) => existsSync(join(home, name)));
  if (!named && !isInstalled) return undefined;
  const { origin = USUAL_ORIGIN, problem } = named ? { origin: named } : exposedOrigin(join(home, "expose-state.json"));
  const origins = [
    ...new Set([origin, ...otherOrigins].flatMap((one) => [one, one.replace(/\/127\.0\.0\.1\b/, "/localhost")])),
  ];
  const url = origins.find((one) => new URL(one).hostname === "127.0.0.1") ?? origin;
  return { origin, origins, url, home, isInstalled, problem };
}

function exposedOrigin(file: string): { origin?: string; problem?: string } {
  try {
    const state = parseJsonFile(ExposeState, readFileSync(file));
    return { origin: state.hubOrigin ?? (state.canonicalFqdn && `https://${state.canonicalFqdn.toLowerCase()}`) };
  } catch (error) {
    if (hasCode(error, "ENOENT")) return {};
    return { problem: `${file} cannot be read, so the hub is taken to be at ${USUAL_ORIGIN}. ${messageOf(error)}` };
  }
}
