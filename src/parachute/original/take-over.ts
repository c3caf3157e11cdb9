import { TandemError } from "../../core/errors.ts";
import type { MoveOptions } from "../../core/ports/parachute.ts";
import type { ImportReport } from "../../core/ports/transfer.ts";
import { bringAgent, definingVaultOf } from "./agents.ts";
import { findCast } from "./cast.ts";
import { bringChannel } from "./channels.ts";
import { bringPast } from "./conversations.ts";
import { bringJobs } from "./jobs.ts";
import { createMove, type MoveDeps } from "./move.ts";
import { bringSecrets } from "./secrets.ts";
import { readState } from "./state.ts";
import { bringVault, surveyVaults } from "./vaults.ts";

/**
 * Brings over what Parachute Agent has left in `folder`. What cannot come is reported, and holds up nothing else.
 * Its jobs run as soon as their vault is added, so nothing comes until the owner has confirmed them and the agents' reach.
 */
export async function takeOver(deps: MoveDeps, folder: string, options: MoveOptions): Promise<ImportReport> {
  if (!options.trust && !options.dryRun) {
    const { waiting = [] } = await bringAll(deps, folder, { overwrite: options.overwrite, dryRun: true });
    const names = waiting.map(({ kind, name }) => `the ${kind} ${name}`).join(", ");
    const fix = 'A dry run lists what each would do. To allow that, import with "trust".';
    if (names) throw new TandemError("conflict", `Nothing was imported, since you have to confirm ${names}. ${fix}`);
  }
  return bringAll(deps, folder, options);
}

async function bringAll(deps: MoveDeps, folder: string, options: MoveOptions): Promise<ImportReport> {
  const move = createMove(deps, await readState(folder), options);
  const vaults = await surveyVaults(move);
  const cast = findCast(move, vaults);

  // In this order, no message on a channel finds an agent without its credential or its session.
  await bringSecrets(move, cast);
  for (const vault of vaults) {
    await bringVault(move, {
      ...vault,
      defines: vault.defines || cast.some((agent) => definingVaultOf(agent) === vault.name),
    });
  }
  for (const agent of cast) {
    await bringAgent(move, agent, { cast, vaults });
    await bringPast(move, agent, cast);
  }
  for (const channel of move.old.channels) await bringChannel(move, channel, { cast, vaults });
  await bringJobs(move, { cast, vaults });
  if (!options.dryRun) await move.definitions.followSharedSecrets();
  return { ...move.report, waiting: options.dryRun ? move.waiting : [] };
}
