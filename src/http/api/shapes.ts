import { z } from "zod";
import { slug } from "../../agents/fields.ts";
import { Questions } from "../../approvals/questions.ts";
import { AgentSpec, EditableFields } from "../../core/agent.ts";
import { MessageMarks, TimelineEntry } from "../../core/events.ts";
import { Finding } from "../../core/finding.ts";
import { Line, Message } from "../../core/message.ts";
import { AttachedSession, QueuedMessage } from "../../core/ports/attached.ts";
import { Why } from "../../core/reasons.ts";

// The answers that more than one route gives, or that the command line or the web app reads.

export const Def = z.object({
  noteId: z.string(),
  name: z.string(),
  channel: z.string(),
  vault: z.string(),
  source: z.literal("def"),
  status: z.enum(["enabled", "pending", "error"]),
  reason: z.string().optional(),
  /** Whether an agent runs from it, if only as it was before a change. */
  inService: z.boolean(),
  warnings: z.array(z.string()),
  /** The fields that wait for the owner, and in `changes` how they would change. */
  pending: z.array(z.string()),
  changes: z.array(
    z.object({ field: z.string(), approved: z.unknown().optional(), requested: z.unknown().optional() }),
  ),
  review: z
    .array(z.object({ field: z.string(), now: z.array(z.string()), asked: z.array(z.string()) }))
    .describe("The changes in words, and the instructions that would use them."),
  revision: z.string(),
  backend: z.string(),
  mode: z.string(),
  model: z.string().optional(),
  wants: z.array(z.string()),
  connections: z.array(z.unknown()),
  description: z.string().optional(),
  systemPromptPreview: z.string(),
  systemPrompt: z.string().optional(),
  /** What is in service, which is not what the note says while that is pending or invalid. */
  spec: AgentSpec.optional(),
});
export type Def = z.infer<typeof Def>;

export const DefToEdit = z.object({
  def: Def,
  /** What the note asks for, tidied. A pending field is as last approved. */
  fields: EditableFields,
  /** What the note says where that could not be read. */
  unread: z.record(z.string(), z.string()),
  notInService: z.array(z.string()),
  builtInTools: z.array(z.string()),
});
export type DefToEdit = z.infer<typeof DefToEdit>;

export const ListedChannel = z.object({
  name: z.string(),
  transport: z.string(),
  vault: z.string().optional(),
  agent: z.string().optional(),
  /** Of a channel with a transport. It holds no secret. */
  config: z.record(z.string(), z.unknown()).optional(),
  /** Set if it has secrets stored, and they can be read. */
  hasSecrets: z.boolean().optional(),
  isBot: z.boolean().optional().describe("People write to it, once they have been let in."),
  hasInvitations: z.boolean().optional().describe("Its service has links that pair."),
  hookUrl: z.string().optional().describe("Where it takes requests."),
  hasDeliveries: z.boolean().optional().describe("Whether it lists what it has lately been sent."),
  /** How its transport is doing, and whether its agent has been removed. */
  findings: z.array(Finding).optional(),
});
export type ListedChannel = z.infer<typeof ListedChannel>;

export const WhoseQuery = z.string().optional().describe("Lists only what this person or group would see.");

export const Hold = z.object({
  channel: z.string(),
  reason: z.string(),
  why: Why.optional(),
  messages: z.number(),
  since: z.string(),
});
export type Hold = z.infer<typeof Hold>;

export const Failure = z.object({
  id: z.string(),
  channel: z.string(),
  threadId: z.string(),
  ts: z.string(),
  preview: z.string(),
  reason: z.string(),
  why: Why.optional(),
});
export type Failure = z.infer<typeof Failure>;

export const Requests = z.object({
  refusedHosts: z.array(z.object({ target: z.string(), reason: z.string(), at: z.string() })),
  allowedTools: z.array(z.string()),
});
export type Requests = z.infer<typeof Requests>;

export const JobDraft = z.object({
  id: slug,
  name: Line.optional().describe("What people call it."),
  channel: slug,
  message: z.string(),
  schedule: z.strictObject({ cron: z.string().optional(), at: z.string().optional(), tz: z.string().optional() }),
  enabled: z.boolean().default(true),
  subject: z.string().optional(),
  deliverTo: slug.optional(),
  when: z
    .string()
    .optional()
    .describe("A shell command for the agent's sandbox. The message is sent only if it succeeds, with its output."),
  person: z
    .string()
    .optional()
    .describe("For whom it runs, by name. Default: the caller. Only an owner can name another."),
});

export const ScheduleInWords = z.object({ words: z.string(), nextRuns: z.array(z.string()) });
export type ScheduleInWords = z.infer<typeof ScheduleInWords>;

export const Job = JobDraft.omit({ person: true }).extend({
  audience: z.string().describe("The id of the person or group for whom it runs."),
  ...ScheduleInWords.shape,
  enabled: z.boolean(),
  awaitsOwner: z.boolean().optional().describe("It came with an import. Enabling it confirms it."),
  noteId: z.string(),
  createdAt: z.string(),
  nextRunAt: z.string().optional(),
  lastRunAt: z.string().optional(),
  lastStatus: z.string().optional(),
});
export type Job = z.infer<typeof Job>;

export const JobRun = Message.pick({
  id: true,
  channel: true,
  threadId: true,
  ts: true,
  state: true,
  reason: true,
  why: true,
}).extend({
  answer: z.object({ id: z.string(), channel: z.string(), preview: z.string() }).optional(),
  undelivered: z.string().optional().describe("Why the answer has not reached its chat"),
});
export type JobRun = z.infer<typeof JobRun>;

export const Timeline = z.object({
  message: Message,
  answerChannel: z.string(),
  replies: z.array(Message),
  timeline: z.array(TimelineEntry),
});

export const PendingApproval = z.object({
  id: z.string(),
  agent: z.string(),
  channel: z.string(),
  messageId: z.string(),
  threadId: z.string().optional().describe("The thread of that message."),
  person: z.string().optional().describe("The name of the person that the agent works for."),
  kind: z.enum(["tool", "question"]),
  relayed: z.boolean().optional().describe("It is an attached session's."),
  onlyOnce: z
    .boolean()
    .optional()
    .describe("It takes no always: a session or a rule would ask again, or no narrow rule fits."),
  always: z.array(z.string()).optional().describe("The rules that always would store."),
  diff: z.string().optional().describe("What an Edit or a Write would change, as a unified diff."),
  tool: z.string(),
  input: z.unknown(),
  questions: Questions.unwrap().optional().describe("For a question, what its input asks."),
  prompt: z.string(),
  expiresAt: z.string(),
});
export type PendingApproval = z.infer<typeof PendingApproval>;

/** A message in a channel's list. */
export const ListedMessage = Message.extend({
  toolCalls: z.number().optional().describe("How many its timeline holds, if any."),
  notesChanged: z.number().optional().describe("How many notes its turn wrote, if any."),
  ...MessageMarks.shape,
});
export type ListedMessage = z.infer<typeof ListedMessage>;

export const SessionsOverview = z.object({
  attached: z.boolean().describe("False while Tandem answers the channel itself."),
  url: z.string().describe("Its MCP endpoint."),
  connect: z.string().describe("The command that adds it to Claude Code."),
  signIn: z.array(z.string()).describe("The commands that then sign it in."),
  sessions: z.array(AttachedSession),
  pending: z.number(),
  queue: z.array(QueuedMessage).describe("Up to 100 claimed messages, then the first 100 that wait."),
});
export type SessionsOverview = z.infer<typeof SessionsOverview>;
