import { realHost } from "../host.ts";
import { SCRIPTS } from "../scripts.ts";
import { CHROMIUM_SETTINGS } from "../system-files.ts";

/**
 * bubblewrap's options with which Debian's Chromium starts inside. Its launcher runs every file of one folder, so the
 * sandbox has its own there. The host's can hold keys.
 */
export function chromiumOptions(feed: (content: string) => string, refuseUnixSockets: boolean): string[] {
  if (realHost.entry(CHROMIUM_SETTINGS).kind !== "folder") return [];
  const script = SCRIPTS.chromiumFlags + (refuseUnixSockets ? SCRIPTS.chromiumHeadless : "");
  return [
    ...["--tmpfs", CHROMIUM_SETTINGS],
    ...["--ro-bind-data", feed(script), `${CHROMIUM_SETTINGS}/tandem`],
    ...["--remount-ro", CHROMIUM_SETTINGS],
  ];
}
