import { capsOf } from "../core/caps.ts";
import type { Log } from "../core/log.ts";
import type { Bus } from "../core/ports/bus.ts";
import type { Db } from "../db/database.ts";
import { readSettings } from "../db/settings.ts";

/** Gives the caps as they stand. They are kept in memory, so that no turn asks the database for them. */
export async function followCaps({ db, bus, log }: { db: Db; bus: Bus; log: Log }) {
  let caps = capsOf(await readSettings(db));
  bus.subscribe("settings", "", (settings) => {
    caps = capsOf(settings);
  });
  bus.subscribe("gap", "", async () => {
    caps = await readSettings(db).then(capsOf, (err) => {
      log.warn({ err }, "the caps could not be read again");
      return caps;
    });
  });
  return () => caps;
}
