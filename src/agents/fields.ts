import { z } from "zod";
import { EFFORTS, type OtherMcp, SLUG } from "../core/agent.ts";
import { VAULT_ACCESS } from "../core/principal.ts";
import { OPERATOR } from "../core/secret.ts";
import { TOOL_SERVER } from "../core/tools.ts";
import { askRules } from "./ask-rules.ts";
import { absolutePath, choice, flag, list, namesIn, record, text } from "./lenient.ts";
import { parseEgress } from "./reach.ts";

/** For lists whose items may hold spaces. */
const COMMAS = /[,\n]/;

export const slug = z.string().regex(SLUG, "must be 1 to 64 letters, digits, - or _");

const model = z
  .string()
  .regex(/^[A-Za-z0-9][\w.:/@[\]-]{0,199}$/, "must be a model's name, such as sonnet")
  .transform((name) => (/^(inherit|default|opus|sonnet|haiku|claude-.*)$/i.test(name) ? name.toLowerCase() : name))
  .transform((name) => (name === "inherit" || name === "default" ? undefined : name));

/** The CLI takes no other sizes. */
const CONTEXT_RANGE = "must be a number of tokens from 100000 to 1000000, such as 300000 or 300k";
const tokenCount = z
  .string()
  .regex(/^(\d{1,3}([,._ ]?\d{3})+|\d+ ?[km])$/i, CONTEXT_RANGE)
  .transform((count) => Number(count.replace(/k/i, "000").replace(/m/i, "000000").replace(/\D/g, "")))
  .refine((count) => count >= 100_000 && count <= 1_000_000, CONTEXT_RANGE);

const egress = z.string().transform((entry, context) => {
  const rule = parseEgress(entry);
  if (!rule) context.addIssue("must be a host, *.domain or an address, with an optional :port");
  return rule ?? z.NEVER;
});

const mount = record(
  {
    hostPath: text(absolutePath.optional()),
    mountPath: text(absolutePath.optional()),
    mode: choice(["ro", "rw"], "ro", { "read-only": "ro", "read-write": "rw" }),
    shared: text(slug.optional()),
  },
  "hostPath",
).refine(
  (entry) => entry.hostPath ?? (entry.shared && entry.mountPath),
  "needs a hostPath, or a shared name and a mountPath",
);

const otherMcp = record({
  name: text(slug.refine((name) => name !== TOOL_SERVER, "is the name of Tandem's own tools. Choose another")),
  url: text(
    z
      .url({ protocol: /^https?$/, error: "must be an http or https URL" })
      .refine((url) => !URL.parse(url)?.password, "must not hold a password. Store it with `tandem secret set-mcp`")
      .optional(),
  ),
  scope: text(z.string().optional()),
  audience: text(z.string().optional()),
  command: text(z.string().optional()),
  args: list(z.union([z.string(), z.number().transform(String)]), /\s+/),
}).transform(({ name, url, scope, audience, command, args }, context): OtherMcp => {
  if (url && !command && args.length === 0) return { name, url, scope, audience };
  if (command && !url && !scope && !audience) return { name, command, args };
  context.addIssue("needs either a url, or a command and its args");
  return z.NEVER;
});

const toolNames = list(text(z.string()), /[\s,]+(?![^(]*\))/);

export const SKILL_NAME = /^[\w:-]+$/;
const folders = list(text(absolutePath), COMMAS);

const gitAuthor = z
  .string()
  .max(300)
  .regex(/^[^<>\p{Cc}]*[^<>\s]\s*<[^<>\s]+>$/u, "must be a name and an address, such as Ada Byron <ada@example.com>");

/** Every field of a definition, with its default. */
export const FIELDS = {
  name: text(slug),
  backend: z.preprocess(
    (value, context) => {
      if (typeof value !== "string" || !/^\s*interactive\s*$/i.test(value)) return value;
      context.addIssue("is interactive, which is retired and never launched. Use programmatic or attached");
      return undefined;
    },
    choice(["programmatic", "attached"], "programmatic", { channel: "attached" }),
  ),
  mode: choice(["single-threaded", "multi-threaded"], "single-threaded", {
    resident: "single-threaded",
    "one-shot": "multi-threaded",
    "per-thread": "multi-threaded",
  }),
  systemPromptMode: choice(["append", "replace"], "append"),
  model: text(model.optional()),
  fallbackModel: text(model.optional()),
  effort: text(choice(EFFORTS, "medium").optional()),
  contextTokens: text(tokenCount.optional()),
  replies: choice(["whole", "final"], "whole"),
  filesystem: choice(["workspace", "full"], "workspace"),
  workspace: text(absolutePath.optional()),
  checkout: choice(["in-place", "per-thread"], "in-place"),
  setup: text(
    z
      .string()
      .max(10_000)
      .regex(/^[^\0]*$/, "must be a shell command")
      .transform((command) => command.replaceAll("\r\n", "\n"))
      .optional(),
  ),
  mounts: list(mount, COMMAS),
  path: list(text(absolutePath), /[,:\n]/),
  // In a subagent file of Claude Code's, this lists skills by name. `readSpec` leaves those out.
  skills: list(text(z.string().regex(SKILL_NAME).or(absolutePath)), COMMAS),
  subagents: folders,
  commands: folders,
  plugins: folders,
  gitAuthor: text(gitAuthor.optional()),
  network: choice(["open", "restricted"], "open"),
  egress: list(text(egress)),
  vault: record(
    {
      name: text(slug.optional()),
      access: text(choice(VAULT_ACCESS, "write").optional()),
      notes: text(choice(["own", "all"], "all").optional()),
      // An empty list would read as no limit at all, the opposite of what it says.
      tags: text(
        list(text(z.string().regex(/^#?[^#\s]/, "must be a tag")).transform((tag) => tag.replace(/^#/, "")))
          .refine((tags) => tags.length > 0, "is empty. List some tags, or leave it out for all notes")
          .optional(),
      ),
    },
    "name",
  ),
  channels: list(record({ name: text(slug), access: choice(["read", "write"], "write") }, "name")),
  otherMcps: list(otherMcp, COMMAS).refine(
    (servers) => new Set(servers.map((server) => server.name)).size === servers.length,
    "names one server twice",
  ),
  worker: text(slug.optional()),
  credentialRef: text(slug.default(OPERATOR)),
  sharedSecrets: flag("true"),
  delegates: list(text(slug)),
  permissions: choice(["allow", "ask"], "allow"),
  askBefore: askRules,
  approver: choice(["asker", "owner"], "asker"),
  shared: flag("false"),
  dailyBudgetUsd: text(
    z
      .string()
      .regex(/^\$?(\d+\.?\d*|\.\d+)$/, "must be an amount in dollars, such as 2.50")
      .transform((amount) => Number(amount.replace("$", "")))
      .optional(),
  ),
  tools: text(toolNames.optional()),
  disallowedTools: toolNames,
};

const optional = text(z.string().max(200).optional());

/** Every field of a job. */
export const JOB_FIELDS = {
  jobId: text(slug.optional()),
  jobName: text(z.string().max(200).optional()),
  agent: optional,
  channel: optional,
  cron: optional,
  at: optional,
  tz: optional,
  enabled: flag("true"),
  subject: optional,
  deliverTo: optional,
  when: text(
    z
      .string()
      .max(10_000)
      .regex(/^[^\0]*$/, "must not hold a NUL")
      .optional(),
  ),
  madeBy: optional,
  thread: optional,
  person: optional,
  origin: optional,
  hops: text(z.coerce.number().int().min(0).max(1000).default(0)),
};

/** The field of a definition that a metadata key spells, if any. */
export const fieldOf = namesIn(FIELDS);
const nameOf = namesIn({ ...FIELDS, ...JOB_FIELDS });

/** A metadata key as Tandem spells it. One that is no field of a definition or a job stays as it is. */
export const canonicalKey = (key: string) => nameOf(key) ?? key;

/** A note's metadata under those keys, for reading. Of two spellings the first counts, and `record` refuses the note. */
export function canonical(metadata: Record<string, unknown>): Record<string, unknown> {
  const entries = Object.entries(metadata).map(([key, value]) => [canonicalKey(key), value]);
  return Object.fromEntries(entries.reverse());
}

/** The key under which to write a field, so that the note does not get it twice. */
export function writtenKey(metadata: Record<string, unknown>, field: string): string {
  return Object.keys(metadata).find((key) => canonicalKey(key) === field) ?? field;
}
