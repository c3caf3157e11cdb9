import { useQuery } from "@tanstack/react-query";
import { api } from "../api/client.ts";
import { useAction } from "../api/hooks.ts";
import { usePrivateName } from "../api/viewer.ts";
import { useStored } from "../ui/stored.ts";

/** Why this browser cannot take pushes, if it cannot. */
function findObstacle(): string | undefined {
  if (!isSecureContext) return "Notifications need an address that begins with https://.";
  if (!("PushManager" in window))
    return "This browser has no notifications here. On an iPhone or iPad, choose Share and Add to Home Screen, and open Tandem from there.";
  if (Notification.permission === "denied")
    return "This browser blocks Tandem’s notifications. Allow them in its settings for this site.";
  return undefined;
}

const toBytes = (base64url: string) =>
  Uint8Array.from(atob(base64url.replaceAll("-", "+").replaceAll("_", "/")), (byte) => byte.charCodeAt(0));

async function subscribe(): Promise<true> {
  const { pushManager } = await navigator.serviceWorker.ready;
  const applicationServerKey = toBytes((await api("GET", "/api/push")).publicKey);
  const old = await pushManager.getSubscription();
  // A browser refuses another key for as long as it has a subscription.
  if (String(new Uint8Array(old?.options.applicationServerKey ?? new ArrayBuffer(0))) !== String(applicationServerKey))
    await old?.unsubscribe();
  const { endpoint = "", keys } = (
    await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey })
  ).toJSON();
  await api("PUT", "/api/push", { body: { endpoint, keys: { p256dh: keys?.p256dh ?? "", auth: keys?.auth ?? "" } } });
  return true;
}

/** Whether this browser takes its person's pushes. A subscription ends with its sign-in, so each visit renews it. */
export function usePush() {
  const [wish, setWish] = useStored(usePrivateName("push"));
  const obstacle = findObstacle();
  const isOn = wish === "on" && !obstacle && Notification.permission === "granted";
  const renewal = useQuery({ queryKey: ["push"], queryFn: subscribe, enabled: isOn, staleTime: "static", gcTime: 0 });

  const turn = useAction(async (permission?: Promise<NotificationPermission>) => {
    if (!permission) await api("DELETE", "/api/push");
    else if ((await permission) === "granted") await subscribe();
    else throw new Error("The browser did not allow notifications.");
    setWish(permission ? "on" : "");
  });

  return {
    ...{ isOn, obstacle, isBusy: turn.isPending, error: turn.error ?? (isOn ? renewal.error : null) },
    // Safari asks only straight from a tap.
    turnOn: () => turn.mutate(Notification.requestPermission()),
    turnOff: () => turn.mutate(undefined),
  };
}
