import type { TerminalMode } from "../../../../src/core/ports/terminal.ts";

interface Words {
  choice: string;
  detail: string;
  start: string;
  title(agent: string): string;
  end: string;
  /** What ending it costs, if anything. */
  warning?: string;
}

export const MODES: Record<TerminalMode, Words> = {
  watch: {
    choice: "Watch",
    detail: "See each step of the agent's turns as it happens. You cannot type.",
    start: "Start watching",
    title: (agent) => `Watching ${agent}`,
    end: "Stop watching",
  },
  shell: {
    choice: "Shell",
    detail: "Run commands in the agent's sandbox, with its files, secrets and network.",
    start: "Open a shell",
    title: (agent) => `Shell of ${agent}`,
    end: "End the shell",
    warning: "Every command that runs in it is stopped. The agent's home and workspace stay as they are.",
  },
  "take-over": {
    choice: "Take over",
    detail:
      "Go on with a thread in Claude Code. Messages wait until you are done, and the agent remembers what you said.",
    start: "Take over the thread",
    title: (agent) => `Claude Code as ${agent}`,
    end: "Hand back",
    warning: "Claude Code stops what it is doing. The agent remembers what was said, and answers the waiting messages.",
  },
};
