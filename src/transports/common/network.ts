import { hasCode, TandemError } from "../../core/errors.ts";
import { readAtMost } from "../../core/files.ts";
import { MAX_FILE_BYTES } from "../../core/message.ts";
import { CallFailed } from "../../core/ports/channel.ts";
import { oneLine } from "../../core/text.ts";
import { proxyFaultIn } from "../../network/proxy-settings.ts";

export const TRANSFER_MS = 10 * 60_000;
const CHECK_MS = 10_000;
const NEVER_CONNECTED = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"];

/** What `fetch` has thrown, as a failed call. The error's own words are left out, since they can hold the address. */
export function unanswered(error: unknown): CallFailed {
  if (error instanceof CallFailed) return error;
  const proxyFault = proxyFaultIn(error);
  if (proxyFault) return new CallFailed(0, proxyFault, { isUncertain: false });
  const cause = error instanceof Error ? error.cause : undefined;
  const silence = error instanceof SyntaxError ? "its answer was not JSON" : "no answer";
  const why = cause instanceof Error && "code" in cause ? oneLine(String(cause.code), 60) : silence;
  return new CallFailed(0, why, { isUncertain: !hasCode(cause, ...NEVER_CONNECTED) });
}

/** The file that a request is answered with. */
export async function bytesOf(answer: Response | Promise<Response>): Promise<Buffer> {
  try {
    const { ok, status, body } = await answer;
    if (!ok) await body?.cancel();
    const bytes = ok && (await readAtMost(body, MAX_FILE_BYTES));
    if (bytes) return bytes;
    throw ok ? new CallFailed(400, "it is over 100 MB") : new CallFailed(status, `HTTP ${status}`);
  } catch (error) {
    throw unanswered(error);
  }
}

/** Tries a secret. Only a refusal counts: while the service cannot be reached, the channel is saved, and its status says so. */
export async function checkSecret(call: (signal: AbortSignal) => Promise<unknown>, refusal: string): Promise<void> {
  const failure = await call(AbortSignal.timeout(CHECK_MS)).then(
    () => undefined,
    (error) => error,
  );
  if ([401, 404].includes(failure?.status)) throw new TandemError("invalid_request", refusal);
}
