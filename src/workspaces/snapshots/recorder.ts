import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { readFile, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../core/errors.ts";
import type { TurnRecorder, WritableFolder } from "../../core/ports/changes.ts";
import { HARMLESS_TOOLS } from "../../core/tools.ts";
import { realHost } from "../../sandbox/host.ts";
import { type Position, readPosition } from "../git/position.ts";
import type { WorkspaceDeps } from "../workspace.ts";
import { createToolClock, type Period, type Stretch } from "./attribution.ts";
import { compareSnapshots, saveRecord, type TurnRecord } from "./records.ts";
import { type Snapshot, type SnapshotStore, snapshotStore } from "./store.ts";

/** An open turn's file is touched this often, so that its time tells when a crash ended the tools. */
const HEARTBEAT_MS = 500;

type Taken = Snapshot | { fault: string };

/** A turn that has begun. It is on disk from its first tool call until it is recorded, for after a crash. */
interface OpenTurn {
  threadId: string;
  messageIds: string[];
  beganAt: number;
  periods: [from: number, to?: number][];
  folders: { store: string; folder: WritableFolder; latest: Taken; takenAt: number; position?: Position }[];
}

interface RecorderPlaces {
  /** Holds a file for each open turn. */
  openFolder(): string;
  /** Gives the path of a folder's store, which then lasts as long as the thread. */
  storeFor(folder: WritableFolder, threadId: string): Promise<string>;
}

/**
 * Takes snapshots before and after each turn, and records the difference. In the owner's folders it takes them around
 * each tool call too, since the owner may edit a file just before the agent does.
 */
export function createRecorder(deps: WorkspaceDeps, { openFolder, storeFor }: RecorderPlaces) {
  const { tools, log, inOrder } = deps;
  const openTurns = new Set<OpenTurn>();
  const take = (store: SnapshotStore): Promise<Taken> => store.take().catch((error) => ({ fault: messageOf(error) }));

  /** Records what has changed since each folder's latest snapshot. A tool call that has not ended counts until `end`. */
  async function record(turn: OpenTurn, { isLast = false, end = Infinity }): Promise<void> {
    const { threadId, messageIds, beganAt } = turn;
    for (const one of turn.folders.filter(({ folder }) => isLast || !tools.isPrivate(folder.source)))
      await inOrder(one.store, async () => {
        const { folder, latest: before, takenAt: since } = one;
        const store = snapshotStore(deps, one.store, folder);
        const takenAt = Date.now();
        const after = "fault" in before ? before : await take(store);
        const periods = turn.periods.map(([from, to = end]): Period => [from, to]).filter(([, to]) => to > since);
        const found = await compare(store, before, after, { turnBeganAt: beganAt, since, periods });
        const [from, to] = [one.position, isLast ? folder.git && readPosition(folder.git) : undefined];
        const positions: TurnRecord["positions"] = from && to && !isDeepStrictEqual(from, to) ? [from, to] : undefined;
        if (isLast || !("fault" in after))
          await saveRecord(store.path, threadId, { turn: beganAt, messageIds, folder, positions, ...found });
        if (!("fault" in after)) Object.assign(one, { latest: after, takenAt });
      });
  }

  return {
    /** The trees that running turns still need of a store. Undefined if none uses it. */
    neededOf(store: string): string[] | undefined {
      const uses = [...openTurns].flatMap(({ folders }) => folders.filter((one) => one.store === store));
      return uses.length > 0 ? uses.flatMap(({ latest }) => ("tree" in latest && latest.tree) || []) : undefined;
    },

    follow(threadId: string, messageId: string): TurnRecorder {
      const file = join(openFolder(), threadId);
      const clock = createToolClock(({ isRunning, isAsking }) => {
        keep();
        if (!isRunning && !isAsking) void step();
      });
      const { periods } = clock;
      const turn: OpenTurn = { threadId, messageIds: [messageId], beganAt: Date.now(), folders: [], periods };
      const heartbeat = setInterval(() => utimes(file, new Date(), new Date()).catch(() => {}), HEARTBEAT_MS).unref();
      let isOpen = false;
      let steps = Promise.resolve();

      /** Not put off, since a tool may be running already. */
      function keep(): void {
        try {
          mkdirSync(openFolder(), { recursive: true, mode: 0o700 });
          writeFileSync(`${file}.new`, JSON.stringify(turn));
          renameSync(`${file}.new`, file);
        } catch (err) {
          log.warn({ err }, "A crash would leave this turn's changes unrecorded");
        }
      }

      function step(isLast = false): Promise<void> {
        steps = steps
          .then(() => record(turn, { isLast }))
          .then(() => (isLast ? undefined : keep()))
          .catch((err) => log.error({ err }, "A turn's changes were not recorded"));
        return steps;
      }

      return {
        async begin(folders) {
          openTurns.add(turn);
          for (const folder of folders) {
            const store = await storeFor(folder, threadId);
            await inOrder(store, async () => {
              const [takenAt, latest] = [Date.now(), await take(snapshotStore(deps, store, folder))];
              turn.folders.push({ store, folder, latest, takenAt, position: folder.git && readPosition(folder.git) });
            });
          }
          [turn.beganAt, isOpen] = [Date.now(), true];
        },

        onEvent(event, answering = messageId) {
          if (!isOpen) return;
          if (!turn.messageIds.includes(answering)) turn.messageIds.push(answering);
          if (event.kind === "tool" && !HARMLESS_TOOLS.includes(event.tool)) clock.onCall(event.id);
          if (event.kind === "tool_result") clock.onResult(event.id);
        },

        whileAsking: (tool, verdict) =>
          isOpen && !HARMLESS_TOOLS.includes(tool)
            ? clock.whileAsking(() => verdict.finally(() => isOpen && step()))
            : verdict,

        async [Symbol.asyncDispose]() {
          isOpen = false;
          await (periods.length > 0 ? step(true) : steps);
          await rm(file, { force: true }).catch(() => {});
          clearInterval(heartbeat);
          openTurns.delete(turn);
        },
      };
    },

    async recover(): Promise<void> {
      for (const file of realHost.list(openFolder()).map((name) => join(openFolder(), name))) {
        try {
          const end = (await stat(file)).mtimeMs + 2 * HEARTBEAT_MS;
          if (!file.endsWith(".new")) await record(JSON.parse(await readFile(file, "utf8")), { isLast: true, end });
        } catch (err) {
          log.error({ err }, "The changes of a turn that was cut off were not recorded");
        }
        await rm(file, { force: true });
      }
    },
  };
}

async function compare(store: SnapshotStore, before: Taken, after: Taken, stretch: Stretch) {
  if (!("fault" in before || "fault" in after)) return compareSnapshots(store, before, after, stretch);
  const reason = `No copy of this folder is kept: ${"fault" in after && after.fault}.`;
  return { edits: [], privatePaths: [], left: [{ path: ".", reason }] };
}
