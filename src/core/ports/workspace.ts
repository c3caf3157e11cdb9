import type { Agent } from "../agent.ts";
import type { LocalChanges, WritableFolder } from "./changes.ts";
import type { PrivateFolders, Protected, Protection } from "./sandbox.ts";

export interface WorkspaceRequest {
  agent: Agent;
  /** Whose checkout to work in, if the agent has one for each thread. */
  threadId: string;
  /** The agent's own git folders are kept beside its home. */
  folders: PrivateFolders;
  /** Whom to tell what Tandem has done with something of the agent's. With nobody, that waits for the agent's next turn. */
  listener?(): ((notice: string, key?: string) => void) | undefined;
}

/** Something about the agent's files that it and its person should know. A chat gets each `key` once. */
export type Remark = { text: string; key: string };

/**
 * The folders that one sandbox can write, from before it starts until after it has ended. It opens as if a turn had
 * begun. Disposing of it does what `endTurn` does, so end the sandbox first.
 */
export interface Workspace extends AsyncDisposable {
  /** What the sandbox has to be started with. */
  protection: Protection;
  /** Where git does less than the owner may expect. */
  warnings: string[];
  /** In a cluster, what keeps its files from being the same on all nodes. Each is given once. */
  takeRemarks?(): Remark[];
  /** The folders of which a turn's changes are recorded. */
  writable: WritableFolder[];
  /** For a checkout whose `setup` has not run yet: to be called once it has. */
  markSetUp?(): Promise<void>;
  /** `isBusy` says whether the program is at work outside a turn. */
  watch(sandbox: Protected, isBusy: () => boolean): void;
  /** Brings in the owner's new commits. False if the folders now need another `protection`, and so a new sandbox. */
  beginTurn(): Promise<boolean>;
  /** Disables what the agent has left for the host to run, and gives the owner its commits. Never rejects. */
  endTurn(turn: { usedTools: boolean }): Promise<void>;
}

export interface Workspaces {
  /** Throws `sandbox_unavailable` for folders that cannot be protected. */
  open(request: WorkspaceRequest): Promise<Workspace>;
  changes: LocalChanges;
  /** Whether opening it is quick and leaves nothing behind, which making a checkout is not. */
  isReady(request: Pick<WorkspaceRequest, "agent" | "threadId">): Promise<boolean>;
  /** Disables what agents had left when the daemon was killed. */
  recover(): Promise<void>;
}
