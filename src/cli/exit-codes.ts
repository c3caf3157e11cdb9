import { TandemError } from "../core/errors.ts";

/** Scripts rely on these, so none may change its meaning. docs/shell.md lists them. */
export const EXIT = { ok: 0, failure: 1, usage: 2, unreachable: 3, waiting: 4 } as const;

/** The command line itself is wrong, so nothing was done. */
export class UsageError extends TandemError {
  constructor(message: string) {
    super("invalid_request", message);
  }
}

export function exitCodeOf(error: TandemError): number {
  if (error instanceof UsageError) return EXIT.usage;
  return error.code === "not_running" ? EXIT.unreachable : EXIT.failure;
}
