type Write = (fields: Record<string, unknown>, message: string) => void;

/** The daemon's log. Secrets and message text never go into it. */
export interface Log {
  info: Write;
  warn: Write;
  error: Write;
}

/** An entry's fields on one line, and an error by its message alone. */
export function describeDetails(details: Record<string, unknown>): string {
  const shown = (value: unknown) => {
    const plain = typeof value === "object" && value && "stack" in value && "message" in value ? value.message : value;
    return typeof plain === "string" && /^[\w./:@-]+$/.test(plain) ? plain : JSON.stringify(plain);
  };
  return Object.entries(details)
    .map(([name, value]) => `${name}=${shown(value)}`)
    .join(" ");
}

export const QUIET: Log = { info() {}, warn() {}, error() {} };
