import { hash, randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { createFolders } from "../claude/folders.ts";
import type { NodeFacts } from "../cluster/registry.ts";
import type { Log } from "../core/log.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { Cluster, Exclusively } from "../core/ports/cluster.ts";
import type { Db } from "../db/database.ts";
import { createLocalLocks } from "../db/locks.ts";
import { openSecrets } from "../db/secrets.ts";
import { NODE_ID } from "../operations/layout.ts";
import { createLocalEngine, type Engine } from "../queue/engine.ts";
import { createLocalBus } from "../queue/local-bus.ts";
import { type Config, VERSION } from "./config.ts";

/** All in which one machine and a cluster differ. */
export interface Deployment extends AsyncDisposable {
  bus: Bus;
  engine: Engine;
  exclusively: Exclusively;
  /** The same on every node of an install. */
  installId: string;
  cluster?: Cluster;
  mustStop?: Promise<unknown>;
  drain?(): Promise<void>;
}

export async function openDeployment(config: Config, db: Db, log: Log): Promise<Deployment> {
  const { databaseUrl: url, dataDir } = config;
  if (!url) {
    return {
      bus: createLocalBus(),
      engine: createLocalEngine({ log }),
      exclusively: createLocalLocks(),
      installId: hash("sha256", dataDir).slice(0, 8),
      async [Symbol.asyncDispose]() {},
    };
  }
  const { derive } = await openSecrets(db, Buffer.from(config.secretKey ?? "", "hex"));
  const { joinCluster } = await import("../cluster/join.ts");
  return {
    ...(await joinCluster({ db, url, log, key: derive("bus"), node: describeNode(config) })),
    installId: derive("install id").toString("hex", 0, 4),
  };
}

const idIn = (file: string) => hash("sha256", readFileSync(file, "utf8").trim()).slice(0, 32);

/** Undefined for a data folder that has never been a node's. */
export function readNodeId(dataDir: string): string | undefined {
  const file = join(dataDir, NODE_ID);
  return existsSync(file) ? idIn(file) : undefined;
}

export function describeNode({ dataDir, nodeName, role, maxTurns }: Config): NodeFacts {
  const file = join(dataDir, NODE_ID);
  if (!existsSync(file)) writeFileAtomic.sync(file, `${randomUUID()}\n`);
  const id = idIn(file);
  return { id, name: nodeName, role, maxTurns, version: VERSION, sharedRoot: createFolders(dataDir).sharedRoot };
}
