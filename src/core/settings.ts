import { z } from "zod";

const usd = z.number().min(0);
const factor = z.number().min(1);
const seconds = z
  .number()
  .positive()
  .max(7 * 24 * 3600);

const megabytes = (least: number) =>
  z
    .int()
    .min(least)
    .max(2 ** 30);

const daysOrForever = z.int().min(1).max(36_500).nullable();

export const Price = z.strictObject({
  input: usd,
  output: usd,
  cacheRead: usd.optional(),
  cacheWrite: usd.optional(),
  cacheWrite1h: usd.optional(),
  /** For one search. */
  webSearch: usd.optional(),
  fastFactor: factor.optional(),
  usOnlyFactor: factor.optional(),
  /** Applies when a prompt, cached tokens included, is longer than `longPromptTokens`. */
  longPromptFactor: factor.optional(),
  longPromptTokens: z.int().min(0).optional(),
});

/** US dollars per million tokens. A factor multiplies the rates of all tokens. */
export type Price = z.infer<typeof Price>;

export const Settings = z.strictObject({
  /** For all agents together. */
  dailyBudgetUsd: usd.nullable(),
  /** The owner's own prices by model, which go before the built-in ones. */
  prices: z.record(z.string().min(1), Price),
  /** Where notices and approvals go when their work began in no chat. */
  noticeChannel: z.string().nullable(),
  turnTimeoutSeconds: seconds,
  approvalTimeoutSeconds: seconds,
  // Caps on all that one message causes.
  maxChainHops: z.int().min(0),
  maxChainTurns: z.int().min(0),
  maxChainUsd: usd,
  // Caps on one agent. With null, a sandbox may have half of its machine's memory, and 8 GB at most.
  maxSandboxMemoryMb: megabytes(128).nullable(),
  /** Threads count too. */
  maxSandboxProcesses: z.int().min(64).max(1_000_000),
  /** For all that a sandbox can write in Tandem's data folder. */
  maxPrivateDiskMb: megabytes(1),
  maxTurnNoteWrites: z.int().min(1),
  maxTurnNoteMb: megabytes(1),
  /** How long a message keeps its timeline. */
  keepEventsDays: daysOrForever,
  /** How long a silent thread keeps its Claude session. */
  keepSessionsDays: daysOrForever,
  /** How long a note keeps an earlier version, and the trash a deleted note. */
  keepVersionsDays: daysOrForever,
  /** How many daily backups are kept. With 0, none is made. */
  keepBackups: z.int().min(0).max(365),
});

/** What the owner can change while the daemon runs. */
export type Settings = z.infer<typeof Settings>;

export const DEFAULT_SETTINGS: Settings = {
  dailyBudgetUsd: null,
  prices: {},
  noticeChannel: null,
  turnTimeoutSeconds: 30 * 60,
  approvalTimeoutSeconds: 15 * 60,
  maxChainHops: 8,
  maxChainTurns: 30,
  maxChainUsd: 25,
  maxSandboxMemoryMb: null,
  maxSandboxProcesses: 2048,
  maxPrivateDiskMb: 20 * 1024,
  maxTurnNoteWrites: 5000,
  maxTurnNoteMb: 100,
  keepEventsDays: 90,
  keepSessionsDays: 365,
  keepVersionsDays: 90,
  keepBackups: 3,
};
