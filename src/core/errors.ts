/** Every error code, with the HTTP status that carries it. Codes are API: add to them, never rename one. */
const STATUS_BY_CODE = {
  invalid_request: 400,
  invalid_json: 400,
  invalid_definition: 400,
  invalid_schedule: 400,
  invalid_config: 400,
  empty_note: 400,
  cursor_invalid: 400,
  cursor_query_mismatch: 400,
  unauthorized: 401,
  insufficient_scope: 403,
  tag_scope_violation: 403,
  forbidden: 403,
  forbidden_host: 403,
  forbidden_origin: 403,
  not_found: 404,
  unknown_agent: 404,
  unknown_channel: 404,
  unknown_vault: 404,
  conflict: 409,
  path_conflict: 409,
  name_taken: 409,
  secret_unreadable: 409,
  mcp_client_needed: 409,
  too_large: 413,
  precondition_required: 428,
  limit_reached: 429,
  internal: 500,
  port_taken: 500,
  already_running: 500,
  schema_too_new: 500,
  mcp_failed: 502,
  hub_refused: 502,
  hub_unavailable: 503,
  vault_unavailable: 502,
  not_running: 503,
  database_unavailable: 503,
  database_damaged: 503,
  sandbox_unavailable: 503,
  channel_unavailable: 503,
  disk_full: 507,
} as const;

export type ErrorCode = keyof typeof STATUS_BY_CODE;

/** A fault that a person can act on. Its message names the cause and the fix. */
export class TandemError extends Error {
  override readonly name = "TandemError";
  readonly code: ErrorCode;
  /** Extra fields of the HTTP error body. */
  readonly details: Readonly<Record<string, unknown>>;

  constructor(code: ErrorCode, message: string, details: Record<string, unknown> = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }

  get status(): (typeof STATUS_BY_CODE)[ErrorCode] {
    return STATUS_BY_CODE[this.code];
  }
}

export function isErrorCode(code: unknown): code is ErrorCode {
  return typeof code === "string" && Object.hasOwn(STATUS_BY_CODE, code);
}

/** Whether `error` carries one of these codes, be it ours or the system's (`ENOENT`). */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && "code" in error && codes.includes(String(error.code));
}

/** For a `catch`: gives undefined for an error with one of these codes, and throws any other again. */
export function ignoring(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

/** Whether the same request would only fail again, so that there is no use in repeating it. */
export function isRefusal(error: unknown): error is TandemError {
  return error instanceof TandemError && error.status < 500;
}

/** SQLite reports a full disk in two ways, by which of its files was growing. */
export function isDiskFull(error: unknown): boolean {
  return hasCode(error, "disk_full", "ENOSPC", "EDQUOT", "SQLITE_FULL", "SQLITE_IOERR_SHMSIZE");
}

export const diskFull = () => new TandemError("disk_full", "The disk is full, so nothing was stored. Free some space.");

export const isCorruption = (error: unknown) =>
  hasCode(error, "SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_CORRUPT_VTAB", "SQLITE_CORRUPT_INDEX", "SQLITE_IOERR_READ");

export const databaseDamaged = () =>
  new TandemError("database_damaged", "The database is missing or damaged. `tandem doctor` says how to bring it back.");

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A service cannot be used for the moment. Work comes back at `until`, with all that is behind it, and no failure is counted. */
export class RetryLater extends TandemError {
  readonly until: Date;

  constructor(message: string, until: Date) {
    super("channel_unavailable", message);
    this.until = until;
  }
}

/** Whether a remote vault is out of reach as a whole, and has not merely failed on one request. */
export const isVaultDown = (error: unknown) =>
  error instanceof TandemError && error.code === "vault_unavailable" && !error.details.isOneRequest;

/** Runs an effect whose failure must not reach its caller, nor the effects after it. The failure goes to stderr. */
export function runIsolated(effect: () => void): void {
  Promise.try(effect).catch(process.emitWarning);
}
