import { readdir, realpath } from "node:fs/promises";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { z } from "zod";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import { readSmallFile } from "../../core/files.ts";
import { parse, parseJsonFile } from "../../core/parse.ts";
import type { Remark } from "../../core/ports/transfer.ts";
import { decodeText } from "../../core/text.ts";

// The files that Parachute Agent has left. They are only ever read.

const MAX_FILE_MIB = 8;

const name = z.string().trim().min(1);
const optional = z
  .string()
  .trim()
  .nullish()
  .transform((text) => text || undefined);
const strings = z.record(z.string(), z.string());

const VaultAddress = z.object({ vault: name, vaultUrl: optional, token: optional, webhookSecret: optional });

const Channel = z.discriminatedUnion(
  "transport",
  [
    z.object({ name, transport: z.literal("vault"), config: VaultAddress }),
    z.object({ name, transport: z.literal("telegram"), config: z.object({ token: name, stateDir: optional }) }),
    z.object({ name, transport: z.literal("http-ui") }),
  ],
  "must be vault, telegram or http-ui",
);
export type OldChannel = z.infer<typeof Channel>;

const Credentials = z.object({
  claude: z.object({ default: optional, channels: strings.default({}) }).prefault({}),
  env: z.object({ default: strings.default({}), channels: z.record(z.string(), strings).default({}) }).prefault({}),
});

const access = z.enum(["read", "write", "admin"]).default("write");
const Spec = z.looseObject({
  name,
  channels: z.array(z.union([name.transform((name) => ({ name, access: "write" })), z.object({ name, access })])),
  vault: z.object({ name, access, tags: z.array(z.string()).optional() }).optional(),
  mounts: z.array(z.looseObject({})).default([]),
  systemPrompt: z.string().default(""),
  /** The id of the note that it was read from, if it was. */
  definition: optional,
});
export type OldSpec = z.infer<typeof Spec>;

export type OldState = Awaited<ReturnType<typeof readState>>;

/** Reads all that can be read. A file or an entry that cannot is among the `problems`, with its path. */
export async function readState(given: string) {
  const folder = await realpath(given);
  const problems: Remark[] = [];

  /** Nothing for a file that does not exist, and null for one that cannot be used. */
  async function attempt<Value>(what: string, read: () => Promise<Value> | Value): Promise<Value | null | undefined> {
    try {
      return await read();
    } catch (error) {
      if (hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
      const cause = error instanceof TandemError ? error.message : `It cannot be read (${messageOf(error)}).`;
      problems.push({ what, outcome: "failed", detail: `${cause} Mend it, and import again.` });
      return null;
    }
  }

  const readJson = <Schema extends z.ZodType>(file: string, schema: Schema) =>
    attempt(file, () => parseJsonFile(schema, readSmallFile(file, MAX_FILE_MIB)));

  async function readList<Schema extends z.ZodType>(file: string, key: string, item: Schema) {
    const entries = (await readJson(file, z.object({ [key]: z.array(z.unknown()) })))?.[key] ?? [];
    const items = await Array.fromAsync(entries.entries(), ([at, entry]) =>
      attempt(`${file}, entry ${at + 1}`, () => parse(item, entry, "It")),
    );
    return items.flatMap((one) => (one ? [one] : []));
  }

  const channels = await readList(join(folder, "channels.json"), "channels", Channel);

  const sessions = join(folder, "sessions");
  const entries = (await attempt(sessions, () => readdir(sessions, { withFileTypes: true }))) ?? [];
  const folders = entries.flatMap((entry) => (entry.isDirectory() ? entry.name : [])).sort();
  const specs = new Map<string, OldSpec>();
  for (const one of folders) {
    const spec = await readJson(join(sessions, one, "spec.json"), Spec);
    // An agent could write in its own folder, so a spec there speaks for no other.
    if (spec?.name === one) specs.set(one, spec);
  }

  const dotEnv = join(folder, ".env");
  return {
    folder,
    problems,
    channels,
    specs,
    /** The private folders, each named `AGENT` or `AGENT--SUBJECT`. */
    folders,
    vaults: await readList(join(folder, "agent-vaults.json"), "vaults", VaultAddress),
    credentials: (await readJson(join(folder, "credentials.json"), Credentials)) ?? Credentials.parse({}),
    variables: (await attempt(dotEnv, () => parseEnv(decodeText(readSmallFile(dotEnv, MAX_FILE_MIB))))) ?? {},
  };
}
