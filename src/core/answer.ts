import { z } from "zod";

export const Part = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("text"), text: z.string() }),
  z.object({
    kind: z.literal("tool"),
    id: z.string().describe("Finds the call and its result in the timeline."),
    tool: z.string(),
    input: z.string().describe("As JSON, cut short if it is long."),
    ok: z.boolean().optional().describe("Absent while the call has no result."),
  }),
]);

/** A piece of an answer: something that Claude said, or a tool that it called. */
export type Part = z.infer<typeof Part>;

export type TextPart = Extract<Part, { kind: "text" }>;

export const isText = (part: Part): part is TextPart => part.kind === "text" && part.text.trim() !== "";

export const textsIn = (parts: Part[]): string[] => parts.filter(isText).map(({ text }) => text);

/** All that Claude said, in order. */
export const wholeText = (parts: Part[]): string => textsIn(parts).join("\n\n");

/** The last thing that Claude said. */
export const finalText = (parts: Part[]): string => textsIn(parts).at(-1) ?? "";
