import type { Finding } from "../core/finding.ts";
import type { Inside, PrivateFolders, SandboxProcess, SandboxRequest } from "../core/ports/sandbox.ts";
import type { Gateway } from "../gateway/gateway.ts";
import type { Access } from "./access.ts";
import type { ProcessCaps, ProcessMeter } from "./caps/meter.ts";
import type { Child } from "./child.ts";
import type { Launch } from "./entry.ts";
import type { Host } from "./host.ts";
import type { Scratch } from "./scratch.ts";

/** What a backend gets in order to build one sandbox. */
export interface BuildContext {
  /** Its folders and its program are real paths. */
  request: SandboxRequest;
  access: Access;
  caps: ProcessCaps;
  scratch: Scratch;
  /** Makes this sandbox's gateway, which the backend then has listen. */
  openGateway(secret?: string): Pick<Gateway, "server" | "forward">;
  /** Unwound when the sandbox has ended, or has failed to start. */
  cleanup: AsyncDisposableStack;
}

/** A sandbox that has started, with nothing but the entry shell in it. */
export interface Built extends Pick<Launch, "program" | "env"> {
  child: Child;
  inside: Inside;
  /** What `inspect` has to say about a sandbox built this way. */
  findings: Finding[];
  /** Makes these paths inside read-only while the sandbox runs. Rejects if this host cannot. */
  makeReadOnly(paths: string[]): Promise<void>;
  /** A name for each process inside, the oldest first. Undefined where they cannot be listed. */
  listProcesses(): string[] | undefined;
  listening: SandboxProcess["listening"];
  meter: ProcessMeter;
  /** Reads a file from outside. Where that cannot be done, a shell stays inside to serve them. */
  readFromOutside?(cwd: string, path: string, bytes: number): Promise<Buffer | undefined>;
  /** Starts a program on the host that ends with the sandbox. On Linux it can read the agent's files whatever their modes. */
  startReader(command: string[]): Child;
}

/** What a backend's own part of the start gives. */
export type Running = Omit<Built, "program" | "env" | "inside">;

export interface Started extends Pick<Built, "findings" | "meter"> {
  process: SandboxProcess;
}

/** All that a plan for a sandbox's files depends on. */
export interface Layout {
  access: Access;
  folders: PrivateFolders;
  program: string;
}

export interface Backend {
  /** Makes the plan that `build` would, for the sake of its refusals. */
  check(layout: Layout, host: Host): void;
  /** Throws a TandemError, or an Error whose message is the stderr to diagnose. */
  build(context: BuildContext): Promise<Built>;
}
