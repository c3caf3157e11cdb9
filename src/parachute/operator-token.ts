import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { TandemError } from "../core/errors.ts";
import type { Hub } from "../core/ports/hub.ts";
import { decodeText } from "../core/text.ts";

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
