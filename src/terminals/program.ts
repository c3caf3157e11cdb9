import { addAbortListener } from "node:events";
import { findAgent } from "../agents/roster.ts";
import type { Meter } from "../budgets/meter.ts";
import { whyNotHere } from "../cluster/placement.ts";
import { TandemError } from "../core/errors.ts";
import type { Cluster } from "../core/ports/cluster.ts";
import type { GatewayServices } from "../core/ports/gateway.ts";
import type { StartProgram, TerminalProgram } from "../core/ports/terminal-program.ts";
import type { Checkpoint } from "../core/ports/turn.ts";
import { oneLine } from "../core/text.ts";
import { type Credentials, loginCommand } from "../credentials/credentials.ts";
import type { Row } from "../db/tables/work.ts";
import { type Actions, type ActionsDeps, createActions } from "../turns/actions.ts";
import { sessionOf } from "../turns/checkpoints.ts";
import { withInstructions } from "../turns/prompt.ts";
import { everySecond } from "./every-second.ts";
import { standInFor } from "./stand-in.ts";
import type { Terminal } from "./terminal.ts";

export interface ProgramDeps extends ActionsDeps {
  credentials: Credentials;
  meter: Meter;
  cluster?: Cluster;
  startProgram: StartProgram;
  toolServers(actions: Actions): GatewayServices["toolServers"];
}

/** A thread whose lane a terminal has. */
export interface HeldThread {
  row: Row<"threads">;
  commit(checkpoint: Checkpoint): Promise<void>;
}

/** Runs a terminal's program to its end: interactive Claude Code on a thread, or else a shell. */
export function createProgramRunner(deps: ProgramDeps) {
  const { db, credentials, meter } = deps;

  async function start(terminal: Terminal, thread?: Row<"threads">): Promise<TerminalProgram> {
    // From here on a change ends the terminal. One that came just before it was listed did not.
    const agent = await findAgent(db, terminal.agent.name);
    if (agent?.definitionId !== terminal.agent.definitionId)
      throw new TandemError("conflict", "The agent was removed.");
    const misplaced = whyNotHere(agent, deps.cluster);
    if (misplaced) throw new TandemError("conflict", misplaced);
    const { name, credential } = await credentials.of(db, agent);
    if (thread && !credential) {
      throw new TandemError("conflict", `There is no model credential yet. Store one with ${loginCommand(name)}.`);
    }
    const inbound = standInFor(terminal, thread);
    const readFile = (_: string, path: string, maxBytes: number) => program.readFile(path, maxBytes);
    const actions = createActions({ ...deps, runner: { ...deps.runner, readFile } }, agent, inbound);
    const program: TerminalProgram = await deps.startProgram({
      agent: thread ? await withInstructions(db, agent, thread) : agent,
      thread: thread && { threadId: thread.id, session: sessionOf(db, thread, { fresh: false }) },
      env: await credentials.variablesOf(db, agent),
      credentialKind: credential?.kind ?? "api-key",
      size: terminal.size(),
      gateway: {
        admit: (call, signal) => meter.admit(inbound, agent, call, signal),
        // These tools act in a conversation, and a shell has none.
        toolServers: thread ? deps.toolServers(actions) : {},
        remoteServers: await credentials.remoteServersOf(db, agent),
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
      const { code, stderr } = await program.exited;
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
