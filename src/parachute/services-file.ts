import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { ignoring, messageOf, TandemError } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import { parseJsonFile } from "../core/parse.ts";
import type { Hub } from "../core/ports/hub.ts";

// services.json, the hub's list of what runs on this machine. Other programs write it too.

/** The names of Parachute Agent. Current hubs delete such rows. */
const RETIRED = ["agent", "parachute-agent"];

const Services = z.looseObject({ services: z.array(z.record(z.string(), z.unknown())) });
type Services = z.infer<typeof Services>;

const Module = z.object({
  name: z.string(),
  displayName: z.string(),
  tagline: z.string(),
  paths: z.array(z.string()),
  health: z.string(),
  stripPrefix: z.boolean(),
  websocket: z.boolean(),
  uiUrl: z.string(),
  configUiUrl: z.string(),
});

export interface Install {
  port: number;
  version: string;
  /** Holds `.parachute/module.json`. */
  installDir: string;
}

const fileOf = (hub: Hub) => join(hub.home, "services.json");

/** Lists Tandem with the hub, and says how that went. It never throws, since the daemon works without. */
export async function register(hub: Hub, install: Install): Promise<Finding> {
  const check = "services.json";
  const file = fileOf(hub);
  try {
    const ours = await rowOf(install);
    const before = await readServices(file);
    const after = withRow(before, ours);
    if (!isDeepStrictEqual(after, before)) await writeFileAtomic(file, `${JSON.stringify(after, null, 2)}\n`);
    const rival = after.services.find(
      (row) => row.name !== ours.name && pathsOf(row).some((path) => ours.paths.includes(path)),
    );
    if (!rival) return { check, status: "ok", detail: `Tandem is listed in ${file}, at ${ours.paths}.` };
    const detail = `${file} lists both Tandem and ${rival.name} at ${ours.paths}, so the hub may serve either.`;
    return { check, status: "warn", detail, fix: `Remove the row of ${rival.name}.` };
  } catch (error) {
    const detail = `Tandem is not listed with the hub, and has left ${file} as it is. ${messageOf(error)}`;
    return { check, status: "warn", detail, fix: "Mend that, and start Tandem again." };
  }
}

/** The hub's vaults, `default` first, each with the address of its server. */
export async function listedVaults(hub: Hub): Promise<{ vault: string; url?: string }[]> {
  const file = fileOf(hub);
  const { services } = await readServices(file).catch((error) => {
    throw new TandemError("invalid_config", `${file} cannot be read. ${messageOf(error)}`);
  });
  const urls = new Map<string, string | undefined>();
  for (const row of services) {
    for (const vault of pathsOf(row).flatMap((path) => /^\/vault\/([\w-]+)\/?$/.exec(path)?.[1] ?? [])) {
      if (!urls.has(vault)) urls.set(vault, Number.isInteger(row.port) ? `http://127.0.0.1:${row.port}` : undefined);
    }
  }
  const vaults = Array.from(urls, ([vault, url]) => ({ vault, url }));
  return vaults.sort(
    (a, b) => Number(b.vault === "default") - Number(a.vault === "default") || a.vault.localeCompare(b.vault),
  );
}

async function readServices(file: string): Promise<Services> {
  const bytes = await readFile(file).catch(ignoring("ENOENT"));
  return bytes ? parseJsonFile(Services, bytes) : { services: [] };
}

async function rowOf({ port, version, installDir }: Install) {
  const module = Module.parse(JSON.parse(await readFile(join(installDir, ".parachute/module.json"), "utf8")));
  // `surface` tells the hub that the page checks its visitors itself.
  const ui = (displayName: string, page: string) => ({ displayName, path: module.uiUrl + page, audience: "surface" });
  return {
    ...module,
    port,
    version,
    installDir,
    startCmd: [process.execPath, join(installDir, "bin/tandem.js"), "serve"],
    uis: { agents: ui("Agents", ""), terminal: ui("Terminal", "terminal") },
  };
}

/** A hub refuses the whole file if two rows have one port. Parachute Agent's gives way, since Tandem has its port. */
function withRow({ services, ...rest }: Services, ours: Awaited<ReturnType<typeof rowOf>>): Services {
  const clashes = (row: Services["services"][number]) => row.name !== ours.name && row.port === ours.port;
  const rival = services.find((row) => clashes(row) && !RETIRED.includes(String(row.name)));
  if (rival) throw new Error(`Its row ${rival.name} has the port ${ours.port} too. Set PORT to another.`);
  const rows = services.filter((row) => !clashes(row));
  const at = rows.findIndex((row) => row.name === ours.name);
  const old = rows[at];
  const merged = { ...old, ...ours, uis: { ...Object(old?.uis), ...ours.uis } };
  return { ...rest, services: old ? rows.with(at, merged) : [...rows, merged] };
}

function pathsOf({ paths }: Record<string, unknown>): string[] {
  return Array.isArray(paths) ? paths.map(String) : [];
}
