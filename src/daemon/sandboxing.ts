import { dirname, join, sep } from "node:path";
import { createFolders } from "../claude/folders.ts";
import { chosenClaude, holdClaude } from "../claude/program.ts";
import type { Caps } from "../core/caps.ts";
import type { Log } from "../core/log.ts";
import { mayNeedPrivateAuthorities } from "../network/authorities.ts";
import { hasProxy } from "../network/proxy-settings.ts";
import { CHECKOUTS, SCRATCH, SNAPSHOTS, WRITABLE_HISTORY } from "../operations/layout.ts";
import { sizesOf } from "../sandbox/caps/disk.ts";
import { startChild } from "../sandbox/child.ts";
import { createSandbox } from "../sandbox/sandbox.ts";
import { hiddenPaths } from "../sandbox/visibility.ts";
import { readProjectTools } from "../workspaces/project-tools.ts";
import { createWorkspaces } from "../workspaces/workspaces.ts";
import type { Config } from "./config.ts";
import { INSTALL_ROOT } from "./program-copy.ts";

export type Sandboxing = ReturnType<typeof createSandboxing>;

/** The sandbox as this install needs it, and what runs in it. */
export function createSandboxing(config: Config, log: Log, caps: () => Caps) {
  const folders = createFolders(config.dataDir);
  // An installed package has its dependencies beside it, and they are as much Tandem's program as it is.
  const [beforeModules] = INSTALL_ROOT.split(`${sep}node_modules${sep}`);
  const program = beforeModules === INSTALL_ROOT ? INSTALL_ROOT : join(beforeModules ?? sep, "node_modules");
  const { claudePath } = config;
  const sandbox = createSandbox({
    log,
    caps,
    backend: config.sandbox,
    hidden: () => hiddenPaths(config),
    readOnly: [program, nodeInstall(), ...(claudePath ? [claudePath] : [])],
    isBehindProxy: hasProxy(),
    hasPrivateAuthorities: mayNeedPrivateAuthorities(),
    sharedRoot: folders.sharedRoot,
    historyFile: join(config.dataDir, WRITABLE_HISTORY),
  });
  return {
    program: claudePath ? async () => chosenClaude(claudePath) : holdClaude(INSTALL_ROOT, folders.makeTemporary),
    isPinned: !claudePath,
    folders,
    sandbox,
    readProjectTools,
    sizesOf: (paths: string[]) => sizesOf(paths, (args) => startChild([sandbox.hostProgram("du"), ...args])),
    workspaces: createWorkspaces({
      ...{ sandbox, log, scratch: folders.scratch, privateRoot: config.dataDir },
      baselinesFolder: join(config.dataDir, SCRATCH, "baselines"),
      names: { checkouts: CHECKOUTS, snapshots: SNAPSHOTS },
    }),
  };
}

/** A Node in a folder of its own has its libraries there too. */
function nodeInstall(): string {
  const prefix = dirname(dirname(process.execPath));
  return /node|v\d+\./i.test(prefix) ? prefix : process.execPath;
}
