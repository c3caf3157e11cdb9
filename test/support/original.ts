import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { globSync, lstatSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { pinnedClaude } from "../../src/claude/program.ts";
import { API_KEY } from "./model.ts";
import { writeFiles } from "./scratch.ts";

/** Writes text as it is, and anything else as JSON. */
/** The state folder of a Parachute Agent that ran where `tandem` does. */
export function originalOf(tandem) {
  const folder = dirname(tandem.dataDir);
  return {
    folder,
    write: (files) => writeFiles(folder, files),

    /** Has the real CLI answer `text` as Parachute Agent ran it, in `sessions/NAME`. Gives the session's id. */
    async converse(name, text) {
      const cwd = join(folder, "sessions", name);
      const HOME = join(cwd, "home");
      mkdirSync(HOME, { recursive: true });
      const env = {
        ...{ HOME, PATH: process.env.PATH, CLAUDE_CONFIG_DIR: join(HOME, ".claude") },
        ...{ ANTHROPIC_API_KEY: API_KEY, ANTHROPIC_BASE_URL: tandem.model.url },
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      };
      const id = randomUUID();
      const running = promisify(execFile)(pinnedClaude(), ["-p", text, "--session-id", id], { cwd, env });
      running.child.stdin.end();
      await running;
      return id;
    },

    /** Every file but Tandem's own, with its time and its bytes. */
    snapshot: () =>
      globSync("{**/*,**/.*,**/.*/**/*}", { cwd: folder, exclude: ["tandem"] }).map((file) => {
        const stats = lstatSync(join(folder, file));
        return [file, stats.mtimeMs, stats.isFile() && readFileSync(join(folder, file), "base64")];
      }),
  };
}
