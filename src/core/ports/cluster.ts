import { z } from "zod";

const ClusterNode = z.object({
  /** Belongs to its state folder, so it stands for the files there too. */
  id: z.string(),
  name: z.string(),
  role: z.enum(["serve", "worker"]),
  /** A node is `lost` once it has missed its heartbeats without saying that it stops. */
  state: z.enum(["up", "draining", "stopped", "lost"]),
  version: z.string(),
  startedAt: z.string(),
  /** How many turns it runs at once. */
  maxTurns: z.number(),
});
export type ClusterNode = z.infer<typeof ClusterNode>;

export const NodeLoad = ClusterNode.extend({
  running: z.number(),
  /** The messages of its threads that are queued or held. */
  waiting: z.number(),
  /** Whether it is the node that was asked. */
  isSelf: z.boolean(),
});
export type NodeLoad = z.infer<typeof NodeLoad>;

export interface Member extends ClusterNode {
  /** Where it keeps the folders of `shared` mounts. */
  sharedRoot: string;
}

/** The nodes that share one database. On one machine there is no cluster. */
export interface Cluster {
  self: Pick<ClusterNode, "id" | "name">;
  /** As they were at most a few seconds ago. */
  members(): Member[];
  refresh(): Promise<void>;
}

/** Whether its processes can still be there. */
export const isAlive = ({ state }: ClusterNode) => state === "up" || state === "draining";

export const takesTurns = ({ state, maxTurns }: ClusterNode) => state === "up" && maxTurns > 0;

/** Runs `work` while nothing else runs under this name, on any node. Unlike a transaction, it holds up no writer. */
export type Exclusively = <Result>(name: string, work: () => Promise<Result>) => Promise<Result>;
