import { z } from "zod";

const Block = z.object({ type: z.string(), text: z.string().optional() });

/** A line of a transcript of Claude Code. */
export const Entry = z.looseObject({
  type: z.string(),
  uuid: z.string().optional(),
  parentUuid: z.string().nullish(),
  /** Leads from the start of a compacted conversation to the end of the one before. */
  logicalParentUuid: z.string().nullish(),
  isSidechain: z.boolean().nullish(),
  cwd: z.string().optional(),
  customTitle: z.string().optional(),
  aiTitle: z.string().optional(),
  message: z.looseObject({ content: z.string().or(z.array(Block)).optional() }).optional(),
});
export type Entry = z.infer<typeof Entry>;

/** What the CLI itself writes in the person's place. */
const NOT_TYPED = /^(<(local-command|system-reminder|task-notification|bash-|ide_)|\[Request interrupted)/;

export const isInConversation = ({ uuid, isSidechain }: Entry) => uuid !== undefined && !isSidechain;

export function textsOfEntry({ message }: Entry): string[] {
  const content = message?.content ?? [];
  return typeof content === "string" ? [content] : content.flatMap(({ type, text }) => (type === "text" && text) || []);
}

/** What a person typed in this entry, if anything. */
export function typedIn(entry: Entry): string {
  if (entry.type !== "user" || entry.isMeta || entry.isCompactSummary) return "";
  const text = textsOfEntry(entry)
    .filter((text) => !NOT_TYPED.test(text))
    .join("\n\n");
  if (!text.startsWith("<command-")) return text.trim();
  const part = (tag: string) => new RegExp(`<command-${tag}>(.*?)</command-${tag}>`, "s").exec(text)?.[1] ?? "";
  return `${part("name")} ${part("args")}`.trim();
}
