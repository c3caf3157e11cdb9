import { randomBytes, timingSafeEqual } from "node:crypto";
import { z } from "zod";
import { TandemError } from "../core/errors.ts";
import { type Db, transact } from "../db/database.ts";
import { stretch } from "../db/sealing.ts";
import { readMark, saveMark, takeMark } from "../db/settings.ts";

const TRIES = { most: 5, withinMs: 5 * 60_000 };

export const NewPassword = z.string().min(10).max(1000);

export type Password = ReturnType<typeof createPassword>;

/** The owner's optional password, for signing in from a device that cannot open the one-time link. */
export function createPassword({ db }: { db: Db }) {
  const stored = async () => (await readMark(db, "password")) || undefined;

  // One count for all callers and nodes: behind a proxy they have one address, and a link always lets the owner in.
  const countTry = () =>
    transact(db, async (tx) => {
      const earlier: number[] = JSON.parse((await readMark(tx, "password-tries")) ?? "[]");
      // A try that is dated far ahead was counted by a wrong clock.
      const recent = earlier.filter((at) => Math.abs(Date.now() - at) < TRIES.withinMs);
      if (recent.length < TRIES.most) return saveMark(tx, "password-tries", JSON.stringify([...recent, Date.now()]));
      const seconds = Math.ceil((Math.min(...recent) + TRIES.withinMs - Date.now()) / 1000);
      throw new TandemError(
        "limit_reached",
        `Too many wrong passwords. Wait ${seconds} seconds, or use the link from \`tandem open\`.`,
        { retry_after_seconds: seconds },
      );
    });

  return {
    isSet: async () => (await stored()) !== undefined,
    remove: () => saveMark(db, "password", ""),

    async set(password: string): Promise<void> {
      const salt = randomBytes(16).toString("hex");
      await saveMark(db, "password", `scrypt:${salt}:${(await stretch(password, salt)).toString("hex")}`);
    },

    /** Throws unless this is the password. */
    async check(password: string): Promise<void> {
      const [, salt, hash] = (await stored())?.split(":") ?? [];
      if (!salt || !hash) throw new TandemError("unauthorized", "No password is set. Use the link from `tandem open`.");
      await countTry();
      if (!timingSafeEqual(await stretch(password, salt), Buffer.from(hash, "hex"))) {
        throw new TandemError(
          "unauthorized",
          "That is not the password. Try again, or use the link from `tandem open`.",
        );
      }
      await takeMark(db, "password-tries");
    },
  };
}
