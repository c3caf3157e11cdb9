import type { Bus } from "../core/ports/bus.ts";
import type { Settings } from "../core/settings.ts";
import { type Db, transact } from "../db/database.ts";
import { readSettings, saveSettings } from "../db/settings.ts";
import { requireChannel } from "./routing.ts";

/** Settings to change. `prices` is merged by model, and `null` there removes one. */
export type SettingsChanges = Partial<Omit<Settings, "prices">> & {
  prices?: Record<string, Settings["prices"][string] | null>;
};

export type Preferences = ReturnType<typeof createPreferences>;

/** The owner's settings for all agents. */
export function createPreferences({ db, bus }: { db: Db; bus: Bus }) {
  return {
    read: () => readSettings(db),

    change: ({ prices, ...changes }: SettingsChanges): Promise<Settings> =>
      transact(db, async (tx) => {
        if (changes.noticeChannel) await requireChannel(tx, changes.noticeChannel, "noticeChannel");
        const merged = Object.entries({ ...(await readSettings(tx)).prices, ...prices });
        const kept = merged.flatMap(([model, price]) => (price ? [[model, price] as const] : []));
        await saveSettings(tx, { ...changes, prices: Object.fromEntries(kept) });
        const settings = await readSettings(tx);
        tx.afterCommit(() => bus.publish("settings", "", settings));
        return settings;
      }),
  };
}
