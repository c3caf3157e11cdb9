import { randomUUID } from "node:crypto";
import type { Agent } from "../core/agent.ts";
import type { ClaudeProcessDeps } from "./claude-process.ts";
import { protectScripts } from "./start/extensions.ts";

interface Whose {
  agent: Agent;
  audience: string;
  /** Without it, there are folders for a thread that lasts as long as the sandbox. */
  threadId?: string;
  /** The thread in whose checkout it runs, if that is another. */
  checkoutOf?: string;
}

/** Makes ready what an agent's turns have, for a sandbox that runs beside them. `cleanUp` gets all that is to be undone. */
export async function prepareSideSandbox(deps: ClaudeProcessDeps, whose: Whose, cleanUp: AsyncDisposableStack) {
  const { agent, audience, threadId = randomUUID(), checkoutOf = threadId } = whose;
  const folders = await deps.folders.prepare(agent, threadId, audience);
  cleanUp.defer(() =>
    Promise.all([deps.folders.removeSession(folders), whose.threadId || deps.folders.removeThread(threadId)]).then(
      () => {},
      (err) => deps.log.warn({ err }, "folder left behind"),
    ),
  );
  const workspace = cleanUp.use(await deps.workspaces.open({ agent, folders, threadId: checkoutOf }));
  const project = deps.readProjectTools(agent, workspace.protection.workspaceCopy);
  const protection = protectScripts(workspace.protection, project);
  return { workspace, project, base: { confinement: agent, isAgents: true, protection, folders } };
}
