import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { findAgent } from "../agents/roster.ts";
import type { Meter } from "../budgets/meter.ts";
import { withChoices } from "../conversations/choices.ts";
import { withInstructions } from "../conversations/instructions.ts";
import type { TurnContext } from "../conversations/rows.ts";
import { ownAudience } from "../core/audience.ts";
import { TandemError } from "../core/errors.ts";
import type { StartProgram, TerminalCheckpoint, TerminalProgram } from "../core/ports/terminal.ts";
import { loginCommand, wordReason } from "../core/reasons.ts";
import { oneLine } from "../core/text.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Db, Row } from "../db/database.ts";
import type { AttemptDeps } from "../turns/attempt.ts";
import { createCallKeys } from "../turns/call-keys.ts";
import { sessionOf } from "../turns/checkpoints.ts";
import type { Placement } from "../turns/placement.ts";
import type { Terminal } from "./terminal.ts";

interface ProgramDeps {
  db: Db;
  credentials: Credentials;
  placement: Placement;
  meter: Meter;
  startProgram: StartProgram;
  toolServers: AttemptDeps["toolServers"];
}

/** A thread whose lane a terminal has. */
export interface HeldThread {
  row: Row<"threads">;
  commit(checkpoint: TerminalCheckpoint): Promise<void>;
}

/** Runs a terminal's program to its end: interactive Claude Code on a thread, or else a shell. */
export function createProgramRunner({ db, credentials, placement, meter, startProgram, toolServers }: ProgramDeps) {
  async function start(terminal: Terminal, thread?: Row<"threads">): Promise<TerminalProgram> {
    // From here on a change ends the terminal. One that came just before it was listed did not.
    const agent = await findAgent(db, terminal.agent.name);
    if (agent?.definitionId !== terminal.agent.definitionId)
      throw new TandemError("conflict", "The agent was removed.");
    const misplaced = placement.whyNotHere(agent);
    if (misplaced) throw new TandemError("conflict", wordReason(misplaced));
    const { name, credential } = await credentials.of(db, agent);
    if (thread && !credential) {
      throw new TandemError("conflict", `There is no model credential yet. Store one with ${loginCommand(name)}.`);
    }
    const about = contextOf(terminal, thread);
    const program: TerminalProgram = await startProgram({
      agent: thread ? await withInstructions(db, await withChoices(db, agent, thread.id), thread) : agent,
      thread: thread && { threadId: thread.id, session: sessionOf(db, thread, { fresh: false }) },
      audience: about.audience,
      checkoutOf: terminal.threadId,
      env: await credentials.variablesOf(db, agent),
      credentialKind: credential?.kind ?? "api-key",
      size: terminal.size(),
      gateway: {
        admit: (call, signal) => meter.admit(about, agent, call, signal),
        // These tools act in a conversation, and a shell has none.
        toolServers: thread
          ? toolServers(agent, about, (path, maxBytes) => program.readFile(path, maxBytes), createCallKeys(about.id))
          : {},
        remoteServers: await credentials.remoteServersOf(db, agent),
        hostSecrets: await credentials.hostSecretsOf(db, agent, terminal.threadId),
        // The client that was refused says so in the terminal itself.
        onRefused() {},
      },
    });
    return program;
  }

  return async function run(terminal: Terminal, thread?: HeldThread): Promise<void> {
    await using program = await start(terminal, thread?.row);
    using _ending = addAbortListener(terminal.signal, program.hangUp);
    terminal.open(program);

    async function show(): Promise<void> {
      for await (const bytes of program.output) await terminal.print(bytes);
      const { code, stderr, passedCap } = await program.exited;
      if (passedCap) return terminal.end(wordReason({ code: "cap", ...passedCap }));
      const how = code ? ` with status ${code}${stderr && ` (${oneLine(stderr, 240)})`}` : "";
      terminal.end(`${thread ? "Claude Code" : "The shell"} has ended${how}.`);
    }

    async function remember({ commit }: HeldThread): Promise<void> {
      const save = () => program.checkpoint().then((checkpoint) => checkpoint && commit(checkpoint));
      await everySecond(terminal.signal, save);
      await program.exited;
      await save();
    }

    await Promise.all([show(), thread && remember(thread)]);
  };
}

/** A terminal's spend and posts are a chain of their own, begun by the owner who opened it. */
function contextOf({ id: terminalId, agent, audience, audiences }: Terminal, thread?: Row<"threads">): TurnContext {
  const id = `terminal:${terminalId}`;
  const { id: thread_id = "", channel = agent.name, subject = null } = thread ?? {};
  const onlyReads = agent.channels.some(({ name, access }) => name === channel && access === "read");
  const answer_channel = onlyReads ? agent.name : channel;
  const chain = { origin_id: id, hops: 0, callback_json: null, author: "person", sender: "owner" } as const;
  return {
    ...chain,
    from_app: 0,
    id,
    thread_id,
    audience,
    person: ownAudience(audiences),
    definition_id: agent.definitionId,
    subject,
    channel,
    answer_channel,
    notice_channel: answer_channel,
  };
}

/** Runs `step` now, and a second after each run, until `signal` aborts or a run throws. */
export async function everySecond(signal: AbortSignal, step: () => Promise<void>): Promise<void> {
  while (!signal.aborted) {
    await step();
    await sleep(1000, undefined, { signal }).catch(() => {});
  }
}
