import { useEffect } from "react";
import { ApiError, api } from "../api/client.ts";
import { useAction } from "../api/hooks.ts";
import { Button } from "../ui/button.tsx";
import { Failure } from "../ui/status.tsx";

export interface HubEntry {
  origin: string;
  /** This page came through the hub's proxy, so it can use the hub's own sign-in. */
  isProxy: boolean;
}

/** Where a hub gives its signed-in admin a token for Tandem. Only hubs from before July 2026 have the second. */
const TOKEN_PATHS = ["/admin/module-token/tandem", "/admin/agent-token"];

const REFUSALS: Record<number, string> = {
  403: "Only the hub's admin may use Tandem. Sign in to the hub as that user.",
  404: "The hub does not list Tandem. Run `tandem doctor` to see why.",
  423: "The hub is locked. Unlock it on its own page, and try again.",
};

/** Trades the hub's sign-in for Tandem's. With `isAutomatic`, it tries once without being asked. */
export function HubSignIn({ origin, isProxy, isAutomatic }: HubEntry & { isAutomatic: boolean }) {
  const { mutate, isPending, error } = useAction(async (mayLeave: boolean) => {
    const token = await tokenFromHub();
    if (token) await api("POST", "/api/session/hub", { body: { token } });
    else if (mayLeave) location.assign(`/login?next=${encodeURIComponent(location.pathname)}`);
  });
  useEffect(() => {
    if (isProxy && isAutomatic) mutate(false);
  }, [isProxy, isAutomatic, mutate]);

  if (!isProxy) {
    return (
      <a className="button" href={`${origin}/agent/app/`}>
        Open Tandem through the hub
      </a>
    );
  }
  return (
    <>
      <Failure error={error} />
      <Button variant="primary" busy={isPending} onClick={() => mutate(true)}>
        Sign in with the hub
      </Button>
    </>
  );
}

/** Nothing, if nobody is signed in there. */
async function tokenFromHub(): Promise<string | undefined> {
  let response: Response | undefined;
  for (const path of TOKEN_PATHS) {
    response = await fetch(path).catch(() => undefined);
    if (response?.status !== 404) break;
  }
  if (response?.status === 401) return undefined;
  const answer = await response?.json().catch(() => undefined);
  if (typeof answer?.token === "string") return answer.token;
  throw new ApiError("hub_refused", REFUSALS[response?.status ?? 0] ?? "The hub does not answer. Try again.");
}
