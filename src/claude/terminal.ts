import { TandemError } from "../core/errors.ts";
import type { Inside } from "../core/ports/sandbox.ts";
import type { ProgramRequest, StartProgram } from "../core/ports/terminal.ts";
import type { ClaudeProcessDeps } from "./claude-process.ts";
import { prepareSideSandbox } from "./side-sandbox.ts";
import { modelAccess, prepareInteractiveLaunch } from "./start/launch.ts";
import { readWorkspaceRules } from "./start/workspace-rules.ts";
import { followTranscript } from "./transcript.ts";

/** Runs a shell or interactive Claude Code on a pty, with the folders and the sandbox of a turn. */
export function createProgramStarter(deps: ClaudeProcessDeps): StartProgram {
  return async (request) => {
    const { agent, gateway, size, thread } = request;
    await using cleanUp = new AsyncDisposableStack();
    const { workspace, project, base } = await prepareSideSandbox(
      deps,
      { ...request, threadId: thread?.threadId },
      cleanUp,
    );
    const { folders } = base;

    const transcript = thread && (await followTranscript(folders, thread.session));
    if (thread && !transcript) {
      throw new TandemError("conflict", "The thread's session is damaged. Send it a message to have a new one begun.");
    }
    if (transcript) cleanUp.defer(transcript.close);

    const terminal = await deps.sandbox.startTerminal({
      ...base,
      isShell: !thread,
      gateway,
      pty: size,
      program: thread ? await deps.program() : "/usr/bin/env",
      launch: async (inside) =>
        thread
          ? prepareInteractiveLaunch(
              { ...request, ...thread, rules: { ...readWorkspaceRules(agent), project } },
              folders,
              inside,
            )
          : shell(request, inside),
    });
    cleanUp.defer(terminal.hangUp);
    workspace.watch(terminal, () => true);

    const owned = cleanUp.move();
    return {
      ...terminal,
      checkpoint: async () => transcript?.checkpoint(),
      [Symbol.asyncDispose]: () => owned.disposeAsync(),
    };
  };
}

/** The agent can write ~/.bashrc, and could use it to make the owner's commands lie. */
function shell(request: ProgramRequest, inside: Inside) {
  return {
    args: ["bash", "--norc", "--noprofile"],
    env: { PS1: `${request.agent.name}:\\W$ `, ...request.env, ...modelAccess(request, inside) },
  };
}
