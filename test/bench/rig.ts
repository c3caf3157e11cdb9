import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startTandem } from "../support/tandem.ts";

/** A daemon whose model keeps no record of its calls, which would fill the memory. */
export async function startLean(options = {}) {
  const tandem = await startTandem(options);
  tandem.model.direct = () => void tandem.model.calls.splice(0);
  return tandem;
}

/** Gives a function that sends a message and resolves when its reply is stored. It listens, since polling would add to the time. */
export async function talkTo(tandem, channel) {
  const endings = new EventEmitter().setMaxListeners(0);
  const early = new Map();
  await tandem.follow(channel, (event) => {
    if (["done", "error"].includes(event.kind) && !endings.emit(event.messageId, event))
      early.set(event.messageId, event);
  });
  return async (message, through = tandem) => {
    const { id, threadId } = await through.api("POST", `/api/channels/${channel}/send`, message);
    const ending = early.get(id) ?? (await once(endings, id))[0];
    early.delete(id);
    if (ending.kind === "error") throw new Error(`A turn failed: ${ending.error}`);
    return { threadId, reply: ending.reply };
  };
}

/** Leaves the machine quiet between two samples, as a person would. */
export const pause = (ms = 250) => sleep(ms);

/** For `startLean`, so that `probe` can be used. */
export const PROBED = { nodeArgs: ["--expose-gc", "--import", join(import.meta.dirname, "probe.ts")] };

/** How many SQL statements the daemon has run, how many commits have waited for the disk, and how much of its memory is in use after a collection. */
export async function probe(tandem) {
  const answers = () => tandem.output().match(/(?<=^probe ).*/gm) ?? [];
  const before = answers().length;
  process.kill(tandem.pid, "SIGUSR2");
  while (answers().length === before) await pause(10);
  const answer = JSON.parse(answers().at(-1));
  if (answer.statements === 0) throw new Error("The probe has seen no statement, not even of the start");
  return answer;
}
