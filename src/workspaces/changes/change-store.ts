import { ignoring, TandemError } from "../../core/errors.ts";
import type { ChangeStore, Changes, ThreadWork } from "../../core/ports/changes.ts";
import { counted } from "../../core/text.ts";
import { applyWork } from "../checkout/apply.ts";
import { type Checkout, repositoryOf } from "../checkout/checkout.ts";
import type { Checkouts } from "../checkout/checkouts.ts";
import { pushTarget, pushWork } from "../checkout/push.ts";
import { readWork } from "../checkout/work.ts";
import { inRepository } from "../git/host-git.ts";
import { editsBetween } from "../git/store.ts";
import type { TurnRecord } from "../snapshots/records.ts";
import type { Snapshots } from "../snapshots/snapshots.ts";
import type { WorkspaceDeps } from "../workspace.ts";
import { compareTrees } from "./diff.ts";
import { listRecorded, revertRecorded } from "./recorded.ts";

const DAY_MS = 24 * 3600_000;
/** Each has its own installed packages, so those that hold no work do not stay for good. */
const IDLE_CHECKOUT_MS = 14 * DAY_MS;
const OTHER_COMMITS = "commits in a stash or on another branch";

/** What threads have changed on this machine: a checkout is compared with its base, and any other folder by its records. */
export function createChangeStore(deps: WorkspaceDeps, checkouts: Checkouts, snapshots: Snapshots): ChangeStore {
  const { inOrder } = deps;
  /** The threads whose turns are running, each with whether it has been deleted meanwhile. */
  const running = new Map<string, { isDeleted: boolean }>();
  let tidiedAt = 0;

  /** A turn that begins meanwhile waits for this. */
  const betweenTurns = <Result>({ threadId }: ThreadWork, work: () => Promise<Result>) =>
    inOrder(threadId, () => {
      if (running.has(threadId))
        throw new TandemError("conflict", "The agent is still at work in this thread. Wait for its reply, or stop it.");
      return work();
    });

  async function recordsOf(threadId: string, wanted: (record: TurnRecord) => boolean) {
    const all = await snapshots.of(threadId);
    return all.map(({ store, records }) => ({ store, records: records.filter(wanted) }));
  }

  async function unappliedIn(checkout: Checkout): Promise<string | undefined> {
    await using work = await readWork(deps, checkout);
    const { length } = await editsBetween(work.git, work.baseTree, work.tree);
    if (length > 0) return `changes to ${counted(length, "file")} that have not been applied`;
    return work.hasOtherCommits ? OTHER_COMMITS : undefined;
  }

  const mayHoldWork = (checkout: Checkout) =>
    unappliedIn(checkout).catch(() => `files that git cannot compare, in ${checkout.files}`);

  /** The checkout that the agent works in, or else an earlier one that still holds work. */
  async function checkoutOf(work: ThreadWork): Promise<Checkout | undefined> {
    const current = await checkouts.current(work);
    for (const earlier of current ? [] : await checkouts.all(work.threadId))
      if (await mayHoldWork(earlier)) return earlier;
    return current;
  }

  async function requireCheckout(work: ThreadWork): Promise<Checkout> {
    const checkout = await checkoutOf(work);
    if (checkout) return checkout;
    const inPlace =
      'This agent changes its folders in place, so its changes are there already. "checkout: per-thread" gives each thread a copy.';
    throw new TandemError("conflict", work.agent?.checkout === "per-thread" ? "This thread has no changes." : inPlace);
  }

  async function drop(threadId: string, checkout: Checkout): Promise<void> {
    await checkouts.discard(threadId, checkout);
    await snapshots.forget(threadId, ({ source }) => source === checkout.files);
  }

  const dropIfUnused = (threadId: string, usedBefore: number) =>
    betweenTurns({ threadId }, async () => {
      for (const checkout of await checkouts.all(threadId))
        if (checkout.usedAt < usedBefore && !(await mayHoldWork(checkout))) await drop(threadId, checkout);
    }).catch(ignoring("conflict"));

  async function listCheckout(checkout: Checkout, path?: string): Promise<Omit<Changes, "place">> {
    await using work = await readWork(deps, checkout);
    const warnings = [
      work.hasConflicts && "The agent is in the middle of a merge that has conflicts.",
      work.hasOtherCommits && `The checkout also has ${OTHER_COMMITS}, which are not shown.`,
    ].filter((text) => text !== false);
    const compared = await compareTrees(work.git, [work.baseTree, work.tree], { path });
    return { branch: checkout.branch, revision: work.revision, ...compared, warnings };
  }

  return {
    async list(work, { messageId, ...which }) {
      const checkout = await checkoutOf(work);
      const place = checkout || work.agent?.checkout === "per-thread" ? "checkout" : "in-place";
      const wanted = ({ messageIds, folder }: TurnRecord) =>
        messageId === undefined ? !folder.seed : messageIds.includes(messageId);
      const recorded = await listRecorded(deps, await recordsOf(work.threadId, wanted), which);
      if (!checkout || messageId !== undefined) return { place, branch: checkout?.branch, ...recorded };
      const listed = await listCheckout(checkout, which.path);
      // Mounts are written in place, and are no part of what is applied.
      const { length } = recorded.files;
      if (length > 0)
        listed.warnings.push(`Outside the checkout, ${length} more changed in place. Each turn's changes show them.`);
      return { place, ...listed };
    },

    apply: (work, options) =>
      betweenTurns(work, async () => {
        const checkout = await requireCheckout(work);
        // Each thread's merge begins at the HEAD that the one before has left.
        return inOrder(checkout.workspace, async () => {
          await using read = await readWork(deps, checkout, { withLargeFiles: true });
          return await applyWork(deps, read, options);
        });
      }),

    async pushUrl(work) {
      const repository = await repositoryOf(deps, await requireCheckout(work));
      return (await pushTarget(inRepository(deps.tools.git, repository.gitDir), repository)).url;
    },

    push: (work, options) =>
      betweenTurns(work, async () => {
        await using read = await readWork(deps, await requireCheckout(work));
        return await pushWork(read, options);
      }),

    discard: (work) =>
      betweenTurns(work, async () => {
        const { threadId } = work;
        const checkout = await checkoutOf(work);
        if (!checkout && work.agent?.checkout !== "per-thread")
          return revertRecorded(deps, snapshots, threadId, await recordsOf(threadId, ({ folder }) => !folder.seed));
        if (checkout) await drop(threadId, checkout);
        return { restored: [], left: [] };
      }),

    undo: (work, { messageId }) =>
      betweenTurns(work, async () => {
        const recorded = await recordsOf(work.threadId, ({ messageIds }) => messageIds.includes(messageId));
        const records = recorded.flatMap((one) => one.records);
        const { restored, left } = await revertRecorded(deps, snapshots, work.threadId, recorded);
        const { workspace = "", appliedAt = 0 } = (await checkouts.current(work)) ?? {};
        if (records.some(({ at, folder }) => folder.seed && at < appliedAt))
          left.push({
            path: workspace,
            reason: "The turn has been applied there. Apply again to take it back there too.",
          });
        return {
          restored,
          left,
          messageIds: [...new Set([messageId, ...records.flatMap(({ messageIds }) => messageIds)])],
        };
      }),

    unapplied: async ({ threadId }) =>
      (await Array.fromAsync(await checkouts.all(threadId), mayHoldWork)).find(Boolean),

    async recordTurn({ threadId, messageId }) {
      const state = { isDeleted: false };
      await inOrder(threadId, async () => running.set(threadId, state));
      const recorder = snapshots.recorder(threadId, messageId);
      return {
        ...recorder,
        async [Symbol.asyncDispose]() {
          await recorder[Symbol.asyncDispose]();
          running.delete(threadId);
          if (state.isDeleted) await snapshots.forget(threadId);
        },
      };
    },

    forget: (threadId) =>
      inOrder(threadId, async () => {
        Object.assign(running.get(threadId) ?? {}, { isDeleted: true });
        await snapshots.forget(threadId);
        await checkouts.forget(threadId);
      }),

    dropIfUnused: (threadId) => dropIfUnused(threadId, Infinity),

    async recover() {
      await snapshots.recover();
      await checkouts.recover();
    },

    async tidy() {
      if (Math.abs(Date.now() - tidiedAt) < DAY_MS) return;
      tidiedAt = Date.now();
      for (const threadId of checkouts.threads()) await dropIfUnused(threadId, Date.now() - IDLE_CHECKOUT_MS);
      await snapshots.tidy();
    },
  };
}
