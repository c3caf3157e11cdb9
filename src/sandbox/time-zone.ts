import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { promisify } from "node:util";
import { realHost, trace } from "./host.ts";
import type { Programs } from "./programs.ts";

/**
 * The sandbox's `TZ` for the daemon's `setting`. It is always a zone's name, since Claude Code reads a POSIX rule or a
 * path as UTC, and a path may lie outside the sandbox.
 */
export async function zoneName(setting: string, programs: Pick<Programs, "need">): Promise<string> {
  const given = setting.replace(/^:/, "");
  const name = given.startsWith("/") ? trace(realHost, given).real.split(/\/zoneinfo[^/]*\//)[1] : given;
  if (name && offsetIn(name)) return name;

  // A rule or a copied file has no name. A zone with the present offset stands in, one without summer time if possible.
  const { stdout } = await promisify(execFile)(programs.need("date"), ["+%z"], { env: { TZ: setting } });
  const offset = stdout.trim().replace(/\d\d$/, ":$&");
  const fixed = Array.from({ length: 27 }, (_, index) => `Etc/GMT${index < 14 ? index - 14 : `+${index - 14}`}`);
  // Some systems leave out the old names that Node still lists.
  const isInstalled = (zone: string) => existsSync(`/usr/share/zoneinfo/${zone}`);
  const zones = ["UTC", ...fixed, ...Intl.supportedValuesOf("timeZone")];
  return zones.find((zone) => isInstalled(zone) && offsetIn(zone) === offset) ?? setting;
}

/** A zone's present offset, such as `+05:30`. Returns undefined for an unknown zone. */
function offsetIn(timeZone: string): string | undefined {
  try {
    return new Date().toLocaleString("en", { timeZone, timeZoneName: "longOffset" }).split("GMT")[1] || "+00:00";
  } catch {
    return undefined;
  }
}
