type Write = (fields: Record<string, unknown>, message: string) => void;

/** The daemon's log. Secrets and message text never go into it. */
export interface Log {
  info: Write;
  warn: Write;
  error: Write;
}

export const QUIET: Log = { info() {}, warn() {}, error() {} };
