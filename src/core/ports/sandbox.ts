import type { Readable, Writable } from "node:stream";
import type { Confinement } from "../agent.ts";
import type { PassedCap } from "../caps.ts";
import type { Extension } from "../extensions.ts";
import type { Finding } from "../finding.ts";
import type { GatewayServices } from "./gateway.ts";
import type { ListeningPort } from "./preview.ts";

export const SANDBOX_BACKENDS = ["bubblewrap", "sandbox-runtime"] as const;
export type SandboxBackend = (typeof SANDBOX_BACKENDS)[number];

/** Host folders that Tandem keeps for one sandbox. They exist, with mode 0700, inside the hidden state folder. */
export interface PrivateFolders {
  /** The agent's lasting home. */
  home: string;
  /** The agent's lasting workspace, used when it has no host folder. */
  workspace: string;
  /** Writable, made afresh for this one process: Claude's settings and transcript. */
  session: string;
  /** Read-only inside. The daemon adds attachments to it while the process runs. */
  inbox: string;
  /** Writable, and kept as long as the thread: tool output that is too large for the transcript. */
  outputs: string;
  /** Read-only inside, and made afresh for this one process: what Claude loads, and the agent may not change. */
  loaded: string;
}

/** Where things are, seen from inside. */
export interface Inside {
  cwd: string;
  session: string;
  inbox: string;
  outputs: string;
  loaded: string;
  extensions: Extension[];
  /** The gateway's base URL, without a closing slash: `/v1/messages` and `/mcp/<name>` are under it. */
  gatewayUrl: string;
}

export interface TerminalSize {
  cols: number;
  rows: number;
}

/** A git folder of the agent's own, which it uses in place of the owner's. Its paths are real paths of the host. */
export interface GitFolder {
  /** Letters and digits. */
  key: string;
  own: string;
  /** For a submodule, its name. Git insists that the path of the git folder ends in that. */
  submodule?: string;
  /** The owner's objects, which it borrows read-only. */
  objects: string;
  /** The same for the contents that Git LFS keeps, if there are any. It looks for them beside the borrowed objects. */
  largeFiles?: string;
  /** The `.git` folder, `.git` file or bare repository that it stands in for. */
  replaces?: string;
}

/** What keeps an agent from the files that the owner's own tools run. */
export interface Protection {
  /** These stay as they are, even inside a writable grant, and so do the links on the way to them. */
  readOnly: string[];
  gitFolders: GitFolder[];
  /** The real path of a folder of Tandem's that the agent gets instead of its workspace. */
  workspaceCopy?: string;
}

/** A host file or folder, by its real path, and where the agent finds it. */
export interface Bind {
  source: string;
  target: string;
}

export interface SandboxRequest {
  confinement: Confinement;
  protection?: Protection;
  folders: PrivateFolders;
  gateway: GatewayServices;
  /** Whether an agent is at work in it. A script of Tandem's own gets no scope, and its files are not measured. */
  isAgents?: boolean;
  /** Whether a person may have come to delete files. It then runs past the disk's caps too, and can add only a little. */
  isShell?: boolean;
  /** The host path of the program to run. */
  program: string;
  /** Its arguments, and the variables to add to the sandbox's own (HOME, PATH, proxies). Nothing else is inherited. */
  launch(inside: Inside): Promise<{ args: string[]; env: Record<string, string> }>;
  /** For `startTerminal`: the size at which the pty begins. */
  pty?: TerminalSize;
}

export interface SandboxProcess {
  inside: Inside;
  /** Where the sandbox does less than the owner may expect. */
  warnings: string[];
  stdin: Writable;
  stdout: Readable;
  /** Resolves once nothing of the sandbox is left, with the end of its stderr and the cap that ended it. Never rejects. */
  exited: Promise<{ code: number | null; stderr: string; passedCap?: PassedCap }>;
  /** Ends every process in the sandbox at once, and resolves when they are gone. */
  kill(): Promise<void>;
  /** Reads a regular file with the agent's own rights and view. Throws `not_found` or `too_large`. */
  readFile(path: string, maxBytes: number): Promise<Buffer>;
  /** Whether something that it was given or kept from has appeared or been replaced, or its caps have changed. */
  isStale(): boolean;
  /** Protects again each read-only path that the host has replaced. Ends the sandbox if it cannot. */
  protectReplaced(): Promise<void>;
  /** Whether anything but the program itself may be running inside. */
  hasOtherProcesses(): boolean;
  /** The ports of its own programs, and never those that lead out of it. None on macOS, where they cannot listen. */
  listening(): ListeningPort[];
}

/** The part of a running sandbox that serves its `Protection`. */
export type Protected = Pick<SandboxProcess, "inside" | "protectReplaced" | "hasOtherProcesses">;

/** A program on a pty inside a sandbox. */
export interface SandboxTerminal extends Protected, Pick<SandboxProcess, "exited" | "readFile"> {
  /** The program waits while this is not read. */
  output: AsyncIterable<Uint8Array>;
  /** False, with nothing sent, when the program has left too much unread. */
  write(keys: Uint8Array): boolean;
  resize(size: TerminalSize): void;
  /** Tells the program to go, and soon after ends every process in the sandbox. Resolves when they are gone. */
  hangUp(): Promise<void>;
}

/** Runs a program so that it reaches only what the request grants. */
export interface Sandbox {
  readonly backend: SandboxBackend;
  /** Why no sandbox could be built for this confinement, naming the field. Starts nothing and writes nothing. */
  check(confinement: Confinement): string | undefined;
  /** The host's files that it could write, and the folders among them that it could not. Throws as `start` does. */
  writable(confinement: Confinement, workspaceCopy?: string): { binds: Bind[]; except: string[] };
  /** The path of a program for Tandem to run on the host, from no folder that an agent can write. */
  hostProgram(name: string): string;
  /** Throws `sandbox_unavailable`, naming the cause and the fix, unless the program has started inside. */
  start(request: SandboxRequest): Promise<SandboxProcess>;
  startTerminal(request: SandboxRequest & { pty: TerminalSize }): Promise<SandboxTerminal>;
  /** Whether no sandbox is running. */
  isIdle(): boolean;
  /** The programs that it cannot do without, and that are not installed. */
  missing(): string[];
  /** Starts a real sandbox and reports on it (check `sandbox`, first), its network and its caps. */
  inspect(): Promise<Finding[]>;
  close(): Promise<void>;
}

/** Each private folder, at the path that `pathOf` gives for its name. */
export function privateFolders(pathOf: (name: keyof PrivateFolders) => string): PrivateFolders {
  return {
    home: pathOf("home"),
    workspace: pathOf("workspace"),
    session: pathOf("session"),
    inbox: pathOf("inbox"),
    outputs: pathOf("outputs"),
    loaded: pathOf("loaded"),
  };
}

/** For a sandbox that runs a command of Tandem's own. */
export const NO_REACH: Confinement = {
  filesystem: "workspace",
  mounts: [],
  path: [],
  network: "restricted",
  egress: [],
};
export const CLOSED_GATEWAY: GatewayServices = {
  admit: async () => ({ refused: "This sandbox has no access to the model." }),
  toolServers: {},
  remoteServers: {},
  onRefused() {},
};

// These two are in /dev, the only folder where both Linux backends can add a name without touching the host.

/** Holds the `GitFolder`s on Linux. */
export const GIT_FOLDERS = "/dev/git";
/** A link to `/`. A path that begins with it leads somewhere in a Linux sandbox, and nowhere on the host. */
export const SANDBOX_ONLY = "/dev/sandbox";

/** Where a sandbox shows a git folder. macOS has no mounts. */
export function gitFolderInside({ key, own, submodule, objects }: GitFolder): { own: string; objects: string } {
  if (process.platform === "darwin") return { own, objects };
  return {
    own: `${GIT_FOLDERS}/${key}/own${submodule ? `/${submodule}` : ""}`,
    objects: `${GIT_FOLDERS}/${key}/objects`,
  };
}

/** Whether `path` is `folder` or lies in it. Both are absolute and normalised. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);
}
