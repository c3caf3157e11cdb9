import type { Output } from "./output.ts";

const SUBAGENT = "local_agent";
/** A sandbox can print anything, so only this many tasks are remembered. */
const MAX_TASKS = 1000;

interface Task {
  /** The message that it was started for. */
  messageId?: string;
  /** Whether it is a subagent whose outcome Claude may still have to report. */
  isAwaited: boolean;
  /** Whether it has ended since Claude last spoke to its message. */
  isUnreported?: boolean;
}

export type Tasks = ReturnType<typeof createTasks>;

/**
 * Follows a process's background tasks, each of which belongs to a message. When one ends, the CLI begins a turn of its
 * own, and that belongs to the same message. If a turn is running, the task's result is added to that instead.
 */
export function createTasks() {
  /** By `task_id`, and again by `run_id`, which is how a result names it. */
  const known = new Map<string | undefined, Task>();
  let running: { task_type?: string }[] = [];
  let lastEnded: Task | undefined;

  const tasksOf = (messageId?: string) => known.values().filter((task) => task.messageId === messageId);

  function readSystem(output: Extract<Output, { type: "system" }>): void {
    const { subtype, state, task_id, run_id, task_type, parent_task_id } = output;
    if (subtype === "init") tasks.messageId ??= lastEnded?.messageId;
    if (subtype === "task_notification") lastEnded = known.get(task_id);
    if (subtype === "task_notification" && lastEnded) lastEnded.isUnreported = true;
    if (subtype === "task_started" && task_id && known.size < MAX_TASKS) {
      const messageId = known.get(parent_task_id ?? task_id)?.messageId ?? tasks.messageId;
      // Claude reports on its own subagents, and they on theirs.
      const task = { messageId, isAwaited: task_type === SUBAGENT && parent_task_id === undefined };
      known.set(task_id, task).set(run_id ?? task_id, task);
    }
    running = output.tasks ?? running;
    tasks.isBusy ||= running.some(({ task_type }) => task_type !== SUBAGENT);
    if (state === "idle") tasks.isBusy = running.length > 0;
  }

  const tasks = {
    /** The message that the CLI's present turn is for. Undefined between turns. */
    messageId: undefined as string | undefined,
    /** Whether a command runs in the background, or Claude has yet to finish what it says about one. */
    isBusy: false,

    hasSubagents: () => running.some(({ task_type }) => task_type === SUBAGENT),
    isAwaitedBy: (messageId: string) => tasksOf(messageId).some(({ isAwaited }) => isAwaited),
    /** Whether a subagent of this message has ended, and Claude has not spoken to the message since. */
    hasUnreportedSubagent: (messageId: string) =>
      tasksOf(messageId).some(({ isAwaited, isUnreported }) => isAwaited && isUnreported),

    read(output: Output): void {
      if (output.type === "system") readSystem(output);
      if (output.type !== "result") return;
      const reported = known.get(output.origin?.runId);
      if (reported) [tasks.messageId, reported.isAwaited] = [reported.messageId, false];
      for (const task of tasksOf(tasks.messageId)) task.isUnreported = false;
    },

    /** The CLI is idle: no subagent is at work, and it has answered every task that has ended. */
    forgetEnded(): void {
      for (const task of known.values()) task.isAwaited = false;
      if (!tasks.isBusy) known.clear();
    },
  };
  return tasks;
}
