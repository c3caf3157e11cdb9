import { expect, vi } from "vitest";

/** As `expect.poll`, which cannot be used where tests run at once. */
export function poll(read, isNegated = false) {
  const check =
    (matcher) =>
    (...expected) =>
      vi.waitFor(
        async () => {
          const assertion = expect(await read());
          (isNegated ? assertion.not : assertion)[matcher](...expected);
        },
        { timeout: 60_000, interval: 120 },
      );
  return new Proxy({}, { get: (_, name) => (name === "not" ? poll(read, true) : check(name)) });
}
