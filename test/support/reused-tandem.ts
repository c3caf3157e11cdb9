import { rmSync } from "node:fs";
import { afterAll } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/core/settings.ts";
import { poll } from "./poll.ts";
import { claudesBelow } from "./processes.ts";
import { startTandem } from "./tandem.ts";

/**
 * For a file whose tests run one after another with the default options. The returned function gives each the same
 * daemon, cleared of the last one's conversations, agents, channels, jobs and notes, since starting it costs more than most tests.
 */
export function reuseTandem() {
  let tandem: Awaited<ReturnType<typeof startTandem>> | undefined;
  afterAll(() => tandem?.[Symbol.asyncDispose]());

  return async ({ agents = [] } = {}) => {
    if (tandem) await clear(tandem);
    else tandem = await startTandem({ env: { TANDEM_SPARE_PROCESSES: "0" } });
    for (const spec of agents) await tandem.define(spec);
    return tandem;
  };
}

async function clear(tandem) {
  const get = (path) => tandem.api("GET", path);
  const remove = (path) => tandem.api("DELETE", path);
  if (tandem.hasEnded()) await tandem.start();
  for (const { id } of (await get("/api/jobs")).jobs) await remove(`/api/jobs/${id}`);
  for (const { id } of (await get("/api/threads")).threads) await remove(`/api/threads/${id}`);
  for (const { name, agent } of (await get("/api/channels")).channels)
    if (name !== agent) await remove(`/api/channels/${name}`);
  await tandem.idle();
  await poll(() => claudesBelow(tandem.pid)).toEqual([]);

  const { people, groups } = await get("/api/people");
  for (const { id } of [...people.slice(1), ...groups]) await remove(`/api/people/${id}?data=delete`);
  tandem.sql("delete from chat_accounts");
  tandem.sql("delete from settings where key like 'mark:paired:%'");
  const { defs } = await get("/api/agent-defs");
  const kept = defs.find(({ name }) => name === "assistant").noteId;
  for (const { id } of await tandem.notes("")) if (id !== kept) await remove(`/vault/default/api/notes/${id}`);
  const [{ workspace }] = (await get("/api/agents")).agents;
  rmSync(workspace, { recursive: true, force: true });
  await tandem.settings(DEFAULT_SETTINGS);
  for (const table of ["holds", "spend"]) tandem.sql(`delete from ${table}`);
  tandem.model.direct = undefined;
  tandem.model.calls.length = 0;
}
