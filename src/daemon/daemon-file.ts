import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import type { Config } from "./config.ts";

const DaemonFile = z.object({
  pid: z.int().positive(),
  url: z.string(),
  token: z.string(),
  /** The version of its database. Release 0.1.0 did not say. */
  schema: z.int().default(1),
});

/** How commands find the running daemon. The token lasts as long as that daemon. */
export type DaemonFile = z.infer<typeof DaemonFile>;

const pathIn = ({ dataDir }: Config) => join(dataDir, "daemon.json");

/** Disposing of the result removes the file. */
export function writeDaemonFile(config: Config, content: DaemonFile): Disposable {
  rmSync(pathIn(config), { force: true });
  writeFileAtomic.sync(pathIn(config), JSON.stringify(content), { mode: 0o600 });
  return { [Symbol.dispose]: () => rmSync(pathIn(config), { force: true }) };
}

/** Undefined unless the daemon that wrote the file is alive: its port may be someone else's by now. */
export function findDaemon(config: Config): DaemonFile | undefined {
  try {
    const daemon = DaemonFile.parse(JSON.parse(readFileSync(pathIn(config), "utf8")));
    process.kill(daemon.pid, 0);
    return daemon;
  } catch {
    return undefined;
  }
}
