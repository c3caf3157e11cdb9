import { z } from "zod";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import { readSmallFile } from "../../core/files.ts";
import { parse, parseJson } from "../../core/parse.ts";
import { type AccessFile, AccessPolicy } from "../../core/ports/access.ts";
import { decodeText } from "../../core/text.ts";
import { isGroup, telegramId } from "./address.ts";

const ids = z.array(telegramId);

const pattern = z.string().transform((source, context) => {
  try {
    return new RegExp(source, "i");
  } catch {
    context.addIssue("must be a regular expression");
    return z.NEVER;
  }
});

const File = z.object({
  dmPolicy: z.string().trim().toLowerCase().pipe(AccessPolicy).optional(),
  allowFrom: ids.default([]),
  allowInChats: ids.optional(),
  groups: z
    .record(z.string(), z.object({ requireMention: z.boolean().default(true), allowFrom: ids.default([]) }))
    // Without its minus, a group's id is some person's.
    .refine(
      (groups) => Object.keys(groups).every((id) => /^-[1-9]\d{0,15}$/.test(id.trim())),
      "must have groups' ids as its keys, which are negative numbers",
    )
    .optional(),
  mentionPatterns: z.array(pattern).default([]),
  ackReaction: z.string().optional(),
});

/** Reads an `access.json` of Parachute Agent or of Claude Code's Telegram plugin. Undefined if there is none. */
export async function readAccessFile(path: string): Promise<AccessFile | undefined> {
  let bytes: Buffer;
  try {
    bytes = readSmallFile(path, 1);
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    if (error instanceof TandemError) throw error;
    throw new TandemError("invalid_config", `It cannot be read: ${messageOf(error).split(",")[0]}.`);
  }
  const { dmPolicy, allowFrom, allowInChats, groups, ...rest } = parse(File, parseJson(decodeText(bytes), "It"), "It");
  const listed = Object.entries(groups ?? {}).map(([id, rule]) => ({ ...rule, id: id.trim() }));
  const open = (allowInChats ?? []).filter(isGroup).map((id) => ({ id, requireMention: false, allowFrom: [] }));
  return {
    ...rest,
    policy: dmPolicy,
    people: allowFrom.map((id) => ({ id, isFromFile: true })),
    groups: [...listed, ...open].map((group) => ({ ...group, isFromFile: true })),
    // The plugin always writes `groups`, and drops unlisted ones. Parachute Agent follows its people anywhere.
    admitsIn: (chatId) => allowInChats?.includes(chatId) ?? (!isGroup(chatId) || groups === undefined),
  };
}
