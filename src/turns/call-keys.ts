import { createHash } from "node:crypto";

type Part = string | Uint8Array | undefined;

export type CallKeys = ReturnType<typeof createCallKeys>;

/**
 * Gives an idempotency key to each post, delegation and schedule that Claude asks for while it answers a message. The
 * key stands for what the call says, and for how often Claude has seen that call succeed. So a call that it repeats
 * after an error or a crash takes effect once, and one that it knowingly makes twice takes effect twice.
 *
 * `known` has the keys of the calls that have succeeded in the session that Claude resumes.
 */
export function createCallKeys(messageId: string, known: string[] = []) {
  const succeeded = new Set(known);
  const running = new Set<string>();

  function firstFree(parts: Part[]): string {
    const hash = createHash("sha256").update(`${messageId}:`);
    for (const part of parts) hash.update(`${part?.length}:`).update(part ?? "");
    for (let count = 1; ; count++) {
      const key = hash.copy().update(String(count)).digest("hex");
      if (!succeeded.has(key) && !running.has(key)) return key;
    }
  }

  return {
    /** To be stored along with the session. */
    succeeded: () => [...succeeded],

    async withKey<Result>(parts: Part[], call: (key: string) => Promise<Result>): Promise<Result> {
      const key = firstFree(parts);
      running.add(key);
      try {
        const result = await call(key);
        succeeded.add(key);
        return result;
      } finally {
        running.delete(key);
      }
    },
  };
}
