import { messageOf } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import type { Credential } from "../core/ports/gateway.ts";
import { loginCommand } from "../core/reasons.ts";

const WAIT_MS = 15_000;

/** Asks the model's server to count a few tokens, which costs nothing and needs a good credential. */
export async function checkCredential(credential: Credential | undefined, name?: string): Promise<Finding> {
  const check = "credential";
  const called = name ?? "this credential";
  if (!credential) {
    return {
      check,
      status: "fail",
      detail: `There is no credential named ${called}, so messages are held.`,
      fix: `Run ${loginCommand(called)}.`,
      remedy: name ? { kind: "login", name } : undefined,
    };
  }
  const { kind, secret, url } = credential;
  const server = new URL(url).origin;
  const proof: Record<string, string> =
    kind === "api-key"
      ? { "x-api-key": secret }
      : { authorization: `Bearer ${secret}`, "anthropic-beta": "oauth-2025-04-20" };
  try {
    const { ok, status, body } = await fetch(`${url}/v1/messages/count_tokens`, {
      method: "POST",
      headers: { ...proof, "anthropic-version": "2023-06-01", "content-type": "application/json" },
      body: JSON.stringify({ model: "claude-haiku-4-5", messages: [{ role: "user", content: "ping" }] }),
      redirect: "manual",
      signal: AbortSignal.timeout(WAIT_MS),
    });
    await body?.cancel();
    if (ok) return { check, status: "ok", detail: `${server} accepts ${called} (${kind}).` };
    if (status === 401 || status === 403) {
      return {
        check,
        status: "fail",
        detail: `${server} refuses ${called} (${status}).`,
        fix: name ? `Replace it with ${loginCommand(name)}.` : "Check that you copied all of it, or make a new one.",
        remedy: name ? { kind: "login", name, url } : undefined,
      };
    }
    return {
      check,
      status: "warn",
      detail: `${server} answered ${status}, which says nothing of ${called}.`,
      fix: "Try it with `tandem ask`.",
    };
  } catch (error) {
    const cause = messageOf(error instanceof Error ? (error.cause ?? error) : error);
    return {
      check,
      status: "fail",
      detail: `${server} cannot be reached (${cause}).`,
      fix: "Check the network, any proxy, and TANDEM_MODEL_URL or the credential's --url.",
    };
  }
}
