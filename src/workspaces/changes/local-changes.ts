import { ignoring, TandemError } from "../../core/errors.ts";
import type { LocalChanges, ThreadWork } from "../../core/ports/changes.ts";
import { counted } from "../../core/text.ts";
import { applyWork } from "../checkout/apply.ts";
import { type Checkout, repositoryOf, rewindCheckout } from "../checkout/checkout.ts";
import type { Checkouts } from "../checkout/checkouts.ts";
import { describeCheckout, unappliedIn } from "../checkout/describe.ts";
import { pushTarget, pushWork } from "../checkout/push.ts";
import { readCheckoutState } from "../checkout/state.ts";
import { inRepository } from "../git/host-git.ts";

import type { Snapshots } from "../snapshots/snapshots.ts";
import type { WorkspaceDeps } from "../workspace.ts";
import { listRecorded } from "./recorded.ts";
import { movedBy, revertRecorded } from "./revert.ts";

const DAY_MS = 24 * 3600_000;
/** Each has its own installed packages, so those that hold no work do not stay for good. */
const IDLE_CHECKOUT_MS = 14 * DAY_MS;

/** What threads have changed on this machine: a checkout is compared with its base, and any other folder by its records. */
export function createLocalChanges(deps: WorkspaceDeps, checkouts: Checkouts, snapshots: Snapshots): LocalChanges {
  const { inOrder } = deps;
  const reverting = { ...deps, newCopyOf: snapshots.newCopyOf };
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

  const recordsInPlace = async (threadId: string) =>
    (await snapshots.of(threadId)).filter(({ store }) => !store.folder.checkout);

  /** The records of each attempt at a message. */
  async function recordsOfTurn(threadId: string, messageId: string) {
    const all = await snapshots.of(threadId);
    const turns = new Set(
      all.flatMap(({ records }) =>
        records.flatMap(({ turn, messageIds }) => (messageIds.includes(messageId) ? turn : [])),
      ),
    );
    return all.map(({ store, records }) => ({ store, records: records.filter(({ turn }) => turns.has(turn)) }));
  }

  /** What a checkout holds that is nowhere else. Ignored files are no work to apply, but may be the only copy of something. */
  async function mayHoldWork(checkout: Checkout, { withIgnored = false } = {}): Promise<string | undefined> {
    try {
      await using state = await readCheckoutState(deps, checkout);
      return withIgnored && state.hasIgnoredFiles ? "ignored files" : await unappliedIn(state);
    } catch {
      return `files that git cannot compare, in ${checkout.files}`;
    }
  }

  /** The checkout that the agent works in, or else an earlier one that still holds work. */
  async function checkoutOf(work: ThreadWork): Promise<Checkout | undefined> {
    const current = await checkouts.current(work);
    for (const earlier of current ? [] : await checkouts.all(work.threadId))
      if (await mayHoldWork(earlier)) return earlier;
    return current;
  }

  const placeOf = (work: ThreadWork, checkout?: Checkout) =>
    checkout || work.agent?.checkout === "per-thread" ? "checkout" : "in-place";

  async function requireCheckout(work: ThreadWork): Promise<Checkout> {
    const checkout = await checkoutOf(work);
    if (checkout) return checkout;
    const inPlace =
      'This agent changes its folders in place, so its changes are there already. "checkout: per-thread" gives each thread a copy.';
    throw new TandemError("conflict", placeOf(work) === "checkout" ? "This thread has no changes." : inPlace);
  }

  async function drop(threadId: string, checkout: Checkout): Promise<void> {
    await checkouts.discard(threadId, checkout);
    await snapshots.forget(threadId, ({ source }) => source === checkout.files);
  }

  const dropIfIdle = (threadId: string) =>
    betweenTurns({ threadId }, async () => {
      for (const checkout of await checkouts.all(threadId))
        if (checkout.usedAt < Date.now() - IDLE_CHECKOUT_MS && !(await mayHoldWork(checkout, { withIgnored: true })))
          await drop(threadId, checkout);
    }).catch(ignoring("conflict"));

  return {
    async list(work, { messageId, ...which }) {
      const { threadId } = work;
      const checkout = await checkoutOf(work);
      const place = placeOf(work, checkout);
      const records = await (messageId === undefined ? recordsInPlace(threadId) : recordsOfTurn(threadId, messageId));
      const recorded = await listRecorded(deps, records, which);
      if (!checkout || messageId !== undefined) return { place, branch: checkout?.branch, ...recorded };

      await using state = await readCheckoutState(deps, checkout, { mayLock: !running.has(threadId) });
      const changes = await describeCheckout(state, which.path);
      if (recorded.files.length > 0)
        changes.warnings.push(
          `The thread has also changed ${counted(recorded.files.length, "file")} in place. Each turn's changes show them.`,
        );
      for (const other of (await checkouts.all(threadId)).filter(({ path }) => path !== checkout.path))
        if (await mayHoldWork(other))
          changes.warnings.push(
            `An earlier checkout, of ${other.workspace}, still holds work. Its files are in ${other.files}.`,
          );
      return { place, ...changes };
    },

    apply: (work, options) =>
      betweenTurns(work, async () => {
        const checkout = await requireCheckout(work);
        // Each thread's merge begins at the HEAD that the one before has left.
        return inOrder(checkout.workspace, async () => {
          await using state = await readCheckoutState(deps, checkout, { withLargeFiles: true });
          return await applyWork(deps, state, options);
        });
      }),

    async pushUrl(work) {
      const repository = await repositoryOf(deps, await requireCheckout(work));
      return (await pushTarget(inRepository(deps.tools.git, repository.gitDir), repository)).url;
    },

    push: (work, options) =>
      betweenTurns(work, async () => {
        await using state = await readCheckoutState(deps, await requireCheckout(work));
        return await pushWork(state, options);
      }),

    discard: (work) =>
      betweenTurns(work, async () => {
        const { threadId } = work;
        const checkout = await checkoutOf(work);
        const place = placeOf(work, checkout);
        if (checkout) await drop(threadId, checkout);
        return {
          place,
          ...(await revertRecorded(reverting, threadId, place === "in-place" ? await recordsInPlace(threadId) : [])),
        };
      }),

    undo: (work, { messageId }) =>
      betweenTurns(work, async () => {
        const recorded = await recordsOfTurn(work.threadId, messageId);
        const messageIds = recorded.flatMap(({ records }) => records.flatMap((record) => record.messageIds));
        const checkout = await checkouts.current(work);
        const inCheckout = recorded.find(
          ({ store, records }) => store.folder.source === checkout?.files && records.length > 0,
        );
        const isApplied = inCheckout?.records.some(({ turn }) => turn < (checkout?.appliedAt ?? 0));

        const reverted = await revertRecorded(
          reverting,
          work.threadId,
          recorded.filter((one) => !isApplied || one !== inCheckout),
        );
        if (checkout && isApplied)
          reverted.left.push({
            path: checkout.workspace,
            reason: "The turn has been applied there. Ask the agent to revert it, or use `git revert`.",
          });
        // With the files alone put back, an undone merge would delete what it had brought in.
        else if (checkout && inCheckout) await rewindCheckout(deps, checkout, movedBy(inCheckout.records)?.[0]);
        return { ...reverted, messageIds: [...new Set([messageId, ...messageIds])] };
      }),

    unapplied: async ({ threadId }) =>
      (await Array.fromAsync(await checkouts.all(threadId), (one) => mayHoldWork(one))).find(Boolean),

    async recordTurn({ threadId, messageId }) {
      const state = { isDeleted: false };
      await inOrder(threadId, async () => running.set(threadId, state));
      const recorder = snapshots.follow(threadId, messageId);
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

    async recover() {
      await snapshots.recover();
      await checkouts.recover();
    },

    async tidy() {
      if (Math.abs(Date.now() - tidiedAt) < DAY_MS) return;
      tidiedAt = Date.now();
      for (const threadId of checkouts.threads()) await dropIfIdle(threadId);
      await snapshots.tidy();
    },
  };
}
