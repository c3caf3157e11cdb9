import { homedir } from "node:os";
import { join, resolve } from "node:path";

export const absolute = (path: string) => resolve(path.replace(/^~(?=\/|$)/, () => homedir()));

/** Where the environment has Tandem keep its state. `dataDir` holds Tandem's own files. */
export function foldersIn({ PARACHUTE_HOME, PARACHUTE_AGENT_STATE_DIR }: NodeJS.ProcessEnv, demo: boolean) {
  const home = absolute(PARACHUTE_HOME?.trim() || "~/.parachute");
  const named = PARACHUTE_AGENT_STATE_DIR?.trim();
  const namedDir = named ? absolute(named) : undefined;
  const stateDir = namedDir ?? join(home, "agent");
  return { home, namedDir, stateDir, dataDir: join(demo ? join(home, "agent-demo") : stateDir, "tandem") };
}
