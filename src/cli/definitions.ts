import { type FormerName, unknownAgent } from "../core/belongings.ts";
import { TandemError } from "../core/errors.ts";
import type { Def } from "../http/api/shapes.ts";
import { type Client, path } from "./client.ts";

export async function listDefs(client: Client): Promise<Def[]> {
  return (await client.call<{ defs: Def[] }>("GET", "/api/agent-defs")).defs;
}

/** By name, or by note id where two notes ask for one name. */
export async function findDef(client: Client, name: string): Promise<Def> {
  const matches = (await listDefs(client)).filter((def) => def.name === name || def.noteId === name);
  const [def] = matches;
  if (!def) throw unknownAgent(name, await client.call<FormerName>("GET", path`/api/former-names/${name}`));
  if (matches.length === 1) return def;
  const ids = matches.map(({ noteId, status }) => `${noteId} (${status})`).join(", ");
  throw new TandemError(
    "invalid_request",
    `Several definitions are named ${name}. Give one's note id instead: ${ids}.`,
  );
}
