import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import type { Config } from "./config.ts";
import { RunningProgram } from "./upgrade.ts";

/** How commands find the running daemon. The token lasts as long as that daemon. */
const DaemonFile = z.object({
  pid: z.int().positive(),
  url: z.string(),
  token: z.string(),
  /** The version of its database. Release 0.1.0 did not say. */
  schema: z.int().default(1),
});

/** A worker has no port to ask, so it says here what commands need to know of it. */
const WorkerFile = z.object({ pid: z.int().positive(), program: RunningProgram });

function processFile<Content extends { pid: number }>(name: string, schema: z.ZodType<Content>) {
  const pathIn = ({ dataDir }: Config) => join(dataDir, name);
  return {
    /** Disposing of the result removes the file. */
    write(config: Config, content: Content): Disposable {
      rmSync(pathIn(config), { force: true });
      writeFileAtomic.sync(pathIn(config), JSON.stringify(content), { mode: 0o600 });
      return { [Symbol.dispose]: () => rmSync(pathIn(config), { force: true }) };
    },

    /** Undefined unless the process that wrote the file is alive: its port may be someone else's by now. */
    find(config: Config): Content | undefined {
      try {
        const content = schema.parse(JSON.parse(readFileSync(pathIn(config), "utf8")));
        process.kill(content.pid, 0);
        return content;
      } catch {
        return undefined;
      }
    },
  };
}

export const { write: writeDaemonFile, find: findDaemon } = processFile("daemon.json", DaemonFile);
export const { write: writeWorkerFile, find: findWorker } = processFile("worker.json", WorkerFile);
