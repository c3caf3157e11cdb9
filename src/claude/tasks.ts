import type { Output } from "./output.ts";

const SUBAGENT = "local_agent";
/** A sandbox can print anything, so only this many tasks are remembered. */
const MAX_TASKS = 1000;

export type Tasks = ReturnType<typeof createTasks>;

/**
 * Follows a process's background tasks, each of which belongs to a message. When one ends, the CLI begins a turn of its
 * own, and that belongs to the same message.
 */
export function createTasks() {
  const known = new Map<string | undefined, { messageId?: string; isSubagent: boolean }>();
  let running: { task_type?: string }[] = [];
  /** The message of the task that ended last. */
  let notified: string | undefined;

  const tasks = {
    /** The message that the CLI's present turn is for. Undefined between turns. */
    messageId: undefined as string | undefined,
    /** Whether a command runs in the background, or Claude has yet to finish what it says about one. */
    isBusy: false,

    hasSubagents: () => running.some(({ task_type }) => task_type === SUBAGENT),

    /** Whether a message has started a subagent whose outcome Claude may still have to report. */
    isAwaitedBy: (messageId: string) => known.values().some((task) => task.isSubagent && task.messageId === messageId),

    read(output: Output): void {
      if (output.type !== "system") return;
      const { subtype, state, task_id, task_type, parent_task_id } = output;
      if (subtype === "init") tasks.messageId ??= notified;
      if (subtype === "task_notification") notified = known.get(task_id)?.messageId;
      if (subtype === "task_started" && known.size < MAX_TASKS) {
        const messageId = known.get(parent_task_id ?? task_id)?.messageId ?? tasks.messageId;
        known.set(task_id, { messageId, isSubagent: task_type === SUBAGENT });
      }
      running = output.tasks ?? running;
      tasks.isBusy ||= running.some(({ task_type }) => task_type !== SUBAGENT);
      // The CLI is idle once no subagent is at work and it has answered every task that has ended.
      if (state !== "idle") return;
      tasks.isBusy = running.length > 0;
      for (const task of known.values()) task.isSubagent = false;
      if (!tasks.isBusy) known.clear();
    },
  };
  return tasks;
}
