import type { Finding } from "../model/finding.ts";
import type { Parachute } from "../model/parachute.ts";
import { listedVaults, register } from "../parachute/services-file.ts";
import { type Config, PACKAGE_ROOT, VERSION } from "./config.ts";

export function createParachute(config: Config): Parachute {
  const hub = config.hub?.isInstalled ? config.hub : undefined;
  let findings: Finding[] = [];
  return {
    async register(port) {
      if (hub) findings = [await register(hub, { port, version: VERSION, installDir: PACKAGE_ROOT })];
    },
    findings: async () => findings,
    vaults: async () => hub && listedVaults(hub),
  };
}
