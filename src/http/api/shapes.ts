import { z } from "zod";
import { Message } from "../../model/message.ts";

// The answers that more than one route gives, or that the command line reads.

export const ok = <Shape extends z.ZodRawShape>(shape: Shape) => z.object({ ok: z.boolean(), ...shape });

export const count = (fallback: number, max: number) => z.coerce.number().int().min(1).max(max).default(fallback);

export const Def = z.object({
  noteId: z.string(),
  name: z.string(),
  channel: z.string(),
  vault: z.string(),
  source: z.literal("def"),
  status: z.enum(["enabled", "pending", "error"]),
  reason: z.string().optional(),
  warnings: z.array(z.string()),
  /** The fields that wait for the owner, and in `changes` how they would change. */
  pending: z.array(z.string()),
  changes: z.array(
    z.object({ field: z.string(), approved: z.unknown().optional(), requested: z.unknown().optional() }),
  ),
  revision: z.string(),
  backend: z.string(),
  mode: z.string(),
  model: z.string().optional(),
  wants: z.array(z.string()),
  connections: z.array(z.unknown()),
  systemPromptPreview: z.string(),
  systemPrompt: z.string().optional(),
  /** What is in service, which is not what the note says while that is pending or invalid. */
  spec: z.record(z.string(), z.unknown()).optional(),
});
export type Def = z.infer<typeof Def>;

export const Timeline = z.object({
  message: Message,
  answerChannel: z.string(),
  replies: z.array(Message),
  timeline: z.array(z.object({ at: z.string(), kind: z.string() })),
});

export const PendingApproval = z.object({
  id: z.string(),
  agent: z.string(),
  channel: z.string(),
  messageId: z.string(),
  kind: z.enum(["tool", "question"]),
  tool: z.string(),
  input: z.unknown(),
  prompt: z.string(),
  expiresAt: z.string(),
});
export type PendingApproval = z.infer<typeof PendingApproval>;
