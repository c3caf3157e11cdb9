import { z } from "zod";

// Bringing things in and out: a vault as a folder of Markdown files, and the state of Parachute Agent.

/** What became of a note, a channel or the like. With `kept`, Tandem has another version, and that stays. */
const OUTCOMES = ["added", "replaced", "unchanged", "kept", "skipped", "failed"] as const;
export type Outcome = (typeof OUTCOMES)[number];

const Remark = z.object({ what: z.string(), outcome: z.enum(OUTCOMES), detail: z.string() });
export type Remark = z.infer<typeof Remark>;

/** Names exactly what the owner has seen, so that confirming it cannot cover a later change. */
export const Confirmed = z.object({ kind: z.enum(["agent", "job"]), noteId: z.string(), revision: z.string() });
export type Confirmed = z.infer<typeof Confirmed>;

/** An agent's reach, or a job, that an import brings and that waits for the owner. A dry run gives no note id or revision. */
const Waiting = Confirmed.partial({ noteId: true, revision: true }).extend({
  name: z.string(),
  asks: z
    .array(z.string())
    .describe(
      "What it would do, each as a phrase that can follow its name. A text follows its phrase whole, on further lines.",
    ),
});
export type Waiting = z.infer<typeof Waiting>;

const count = z.int();
export const ImportReport = z.object({
  counts: z.object({ added: count, replaced: count, unchanged: count, kept: count, skipped: count, failed: count }),
  remarks: z.array(Remark),
  waiting: z.array(Waiting).optional().describe("In the last report."),
});
export type ImportReport = z.infer<typeof ImportReport>;

export const emptyReport = (): ImportReport => ({
  counts: { added: 0, replaced: 0, unchanged: 0, kept: 0, skipped: 0, failed: 0 },
  remarks: [],
});

/** Its remarks are about the files that were dealt with since the last one. */
export interface ImportProgress extends ImportReport {
  /** Of the files in a folder. Parachute Agent's state is not counted beforehand. */
  done?: number;
  total?: number;
  finished: boolean;
}

/** One line of an import's answer. The last is `finished`, or the error that ended it. */
export type ImportLine = ImportProgress | { error: string; code: string };

export interface ImportOptions {
  dryRun: boolean;
  /** Replaces the notes that differ. */
  overwrite: boolean;
  /** The owner's confirmation, given ahead: jobs start, and agents get the reach that they state. */
  trust?: boolean;
}

/** The change that makes a definition what its owner has approved. */
export interface Granted {
  content?: string;
  metadata: Record<string, unknown>;
}

/** Whether a path leads through something hidden, such as `.git` or `.trash`. Those hold no notes. */
export function isHidden(path: string): boolean {
  return path.split("/").some((name) => /^\.(?!\.?$|tandem$)|^__MACOSX$/.test(name));
}
