import type { Readable, Writable } from "node:stream";
import type { Finding } from "./finding.ts";
import type { GatewayServices } from "./gateway.ts";
import type { Confinement } from "./reach.ts";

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
}

/** Where things are, seen from inside. */
export interface Inside {
  cwd: string;
  session: string;
  inbox: string;
  outputs: string;
  /** The gateway's base URL, without a closing slash: `/v1/messages` and `/mcp/<name>` are under it. */
  gatewayUrl: string;
}

export interface TerminalSize {
  cols: number;
  rows: number;
}

export interface SandboxRequest {
  confinement: Confinement;
  folders: PrivateFolders;
  gateway: GatewayServices;
  /** The host path of the program to run. */
  program: string;
  /** Its arguments, and the variables to add to the sandbox's own (HOME, PATH, proxies). Nothing else is inherited. */
  launch(inside: Inside): Promise<{ args: string[]; env: Record<string, string> }>;
  /** For `startTerminal`: the size at which the pty begins. */
  pty?: TerminalSize;
}

export interface Review {
  /** Whether something that it was given or kept from has appeared or been replaced, so that it no longer holds. */
  isStale: boolean;
  /** Where the sandbox does less than the owner may expect. */
  warnings: string[];
}

export interface SandboxProcess {
  inside: Inside;
  stdin: Writable;
  stdout: Readable;
  /** Resolves once nothing of the sandbox is left, with the end of what it wrote to stderr. Never rejects. */
  exited: Promise<{ code: number | null; stderr: string }>;
  /** Ends every process in the sandbox at once, and resolves when they are gone. */
  kill(): Promise<void>;
  /** Reads a regular file with the agent's own rights and view. Throws `not_found` or `too_large`. */
  readFile(path: string, maxBytes: number): Promise<Buffer>;
  /** Looks at the host's files as they are now. */
  review(): Review;
}

/** A program on a pty inside a sandbox. */
export interface SandboxTerminal extends Pick<SandboxProcess, "exited" | "readFile"> {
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
  /** Throws `sandbox_unavailable`, naming the cause and the fix, unless the program has started inside. */
  start(request: SandboxRequest): Promise<SandboxProcess>;
  startTerminal(request: Required<SandboxRequest>): Promise<SandboxTerminal>;
  /** The programs that it cannot do without, and that are not installed. */
  missing(): string[];
  /** Starts a real sandbox and reports on it (check `sandbox`, first), its network and its caps. */
  inspect(): Promise<Finding[]>;
  close(): Promise<void>;
}

/** Whether `path` is `folder` or lies in it. Both are absolute and normalised. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);
}
