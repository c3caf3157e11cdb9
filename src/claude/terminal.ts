import { randomUUID } from "node:crypto";
import { TandemError } from "../core/errors.ts";
import type { Inside } from "../core/ports/sandbox.ts";
import type { ProgramRequest, StartProgram } from "../core/ports/terminal.ts";
import type { ClaudeProcessDeps } from "./claude-process.ts";
import { protectScripts } from "./start/extensions.ts";
import { modelAccess, prepareInteractiveLaunch } from "./start/launch.ts";
import { readWorkspaceRules } from "./start/workspace-rules.ts";
import { followTranscript } from "./transcript.ts";

/** Runs a shell or interactive Claude Code on a pty, with the folders and the sandbox of a turn. */
export function createProgramStarter(deps: ClaudeProcessDeps): StartProgram {
  return async (request) => {
    const { agent, gateway, size, thread } = request;
    const threadId = thread?.threadId ?? randomUUID();
    const folders = await deps.folders.prepare(agent, threadId, request.audience);
    await using cleanUp = new AsyncDisposableStack();
    cleanUp.defer(() =>
      Promise.all([deps.folders.removeSession(folders), thread || deps.folders.removeThread(threadId)]).then(
        () => {},
        (err) => deps.log.warn({ err }, "folder left behind"),
      ),
    );

    const transcript = thread && (await followTranscript(folders, thread.session));
    if (thread && !transcript) {
      throw new TandemError("conflict", "The thread's session is damaged. Send it a message to have a new one begun.");
    }
    if (transcript) cleanUp.defer(transcript.close);

    const workspace = cleanUp.use(
      await deps.workspaces.open({ agent, folders, threadId: request.checkoutOf ?? threadId }),
    );
    const project = deps.readProjectTools(agent, workspace.protection.workspaceCopy);
    const terminal = await deps.sandbox.startTerminal({
      confinement: agent,
      isAgents: true,
      isShell: !thread,
      protection: protectScripts(workspace.protection, project),
      folders,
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
