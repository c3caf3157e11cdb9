import { TandemError } from "../../core/errors.ts";
import type { OriginalImportOptions } from "../../core/ports/parachute.ts";
import type { ImportReport } from "../../core/ports/transfer.ts";
import { definingVaultOf, importAgent } from "./agents.ts";
import { importChannel } from "./channels.ts";
import { importHistory } from "./conversations.ts";
import { createImportRun, type OriginalImportDeps } from "./import-run.ts";
import { importJobs } from "./jobs.ts";
import { findAgents } from "./old-agents.ts";
import { importSecrets } from "./secrets.ts";
import { readState } from "./state.ts";
import { importVault, surveyVaults } from "./vaults.ts";

/**
 * Brings over what Parachute Agent has left in `folder`. What cannot come is reported, and holds up nothing else.
 * Its jobs run as soon as their vault is added, so nothing comes until the owner has confirmed them and the agents' reach.
 */
export async function importOriginal(
  deps: OriginalImportDeps,
  folder: string,
  options: OriginalImportOptions,
): Promise<ImportReport> {
  if (!options.trust && !options.dryRun) {
    const { waiting = [] } = await importAll(deps, folder, { overwrite: options.overwrite, dryRun: true });
    const names = waiting.map(({ kind, name }) => `the ${kind} ${name}`).join(", ");
    const fix = 'A dry run lists what each would do. To allow that, import with "trust".';
    if (names) throw new TandemError("conflict", `Nothing was imported, since you have to confirm ${names}. ${fix}`);
  }
  return importAll(deps, folder, options);
}

async function importAll(
  deps: OriginalImportDeps,
  folder: string,
  options: OriginalImportOptions,
): Promise<ImportReport> {
  const run = createImportRun(deps, await readState(folder), options);
  const vaults = await surveyVaults(run);
  const agents = findAgents(run, vaults);

  // In this order, no message on a channel finds an agent without its credential or its session.
  await importSecrets(run, agents);
  for (const vault of vaults) {
    await importVault(run, {
      ...vault,
      defines: vault.defines || agents.some((agent) => definingVaultOf(agent) === vault.name),
    });
  }
  for (const agent of agents) {
    await importAgent(run, agent, { agents, vaults });
    await importHistory(run, agent, agents);
  }
  for (const channel of run.old.channels) await importChannel(run, channel, { agents, vaults });
  await importJobs(run, { agents, vaults });
  if (!options.dryRun) await run.definitions.followSharedSecrets();
  return { ...run.report, waiting: options.dryRun ? run.waiting : [] };
}
