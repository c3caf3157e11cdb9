import type { Socket } from "node:net";

/** A TCP port on which a program inside a sandbox listens. */
export interface ListeningPort {
  port: number;
  /** Changes when another program takes the port. */
  socketId: string;
  connect(): Socket;
}

/** The web servers that an agent has left running in one sandbox. */
export interface WebServers {
  /** The ports that answered in HTTP when they were last looked at, the lowest first. */
  ports(): number[];
  /** Rejects if nothing of the agent's listens there. */
  connect(port: number): Promise<Socket>;
  /** Whether the agent is kept off the internet, so that its pages must be too. */
  isRestricted: boolean;
  /** Resolves when the sandbox has ended. */
  ended: Promise<unknown>;
}
