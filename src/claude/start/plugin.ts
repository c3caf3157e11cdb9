import { realpathSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { z } from "zod";
import { hasCode, messageOf, TandemError } from "../../core/errors.ts";
import { isPluginVersion } from "../../core/extensions.ts";
import { readSmallFile } from "../../core/files.ts";
import { parse, parseJsonFile } from "../../core/parse.ts";
import { isWithin } from "../../core/ports/sandbox.ts";
import { McpServer } from "../../core/project-tools.ts";

const Manifest = z.object({
  name: z.string().optional(),
  mcpServers: z.unknown().optional(),
  hooks: z.unknown().optional(),
});
const Servers = z.record(z.string(), McpServer);
const ServerFile = z.looseObject({ mcpServers: z.unknown().optional() });

/** A bundle has to be unpacked, which only the CLI's own installer does. */
const isBundle = (source: unknown) => typeof source === "string" && !source.endsWith(".json");

/**
 * A plugin's name, its MCP servers and the events that it has hooks for. With `--strict-mcp-config` the CLI starts no
 * plugin's servers, so Tandem passes them on, under the names that the CLI would use.
 */
export function readPlugin(root: string) {
  function read<Schema extends z.ZodType>(file: string, schema: Schema): z.output<Schema> | undefined {
    const path = resolve(root, file);
    try {
      if (!isWithin(realpathSync(path), root)) throw new Error("It lies outside the plugin.");
      return parseJsonFile(schema, readSmallFile(path, 1));
    } catch (error) {
      if (hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
      throw unusable(path, error);
    }
  }

  function serversIn(source: unknown): [string, object][] {
    const found = typeof source === "string" ? read(source, ServerFile) : undefined;
    const text = JSON.stringify((typeof source === "string" ? (found?.mcpServers ?? found) : source) ?? {});
    const expanded = text
      .replace(/\$\{CLAUDE_PLUGIN_ROOT\}/g, () => JSON.stringify(root).slice(1, -1))
      .replace(/\$\{CLAUDE_PLUGIN_DATA\}/g, () => `\${HOME}/.cache/plugin-${name}`);
    try {
      return Object.entries(parse(Servers, JSON.parse(expanded), "The list of MCP servers"));
    } catch (error) {
      throw unusable(typeof source === "string" ? resolve(root, source) : root, error);
    }
  }

  /** Hooks are in a file or in the manifest, with or without a `hooks` key around them. */
  function eventsIn(source: unknown): string[] {
    const found = Object(typeof source === "string" ? read(source, z.unknown()) : source);
    return Object.keys(found.hooks ?? found);
  }

  const manifest = read(".claude-plugin/plugin.json", Manifest);
  const name = (manifest?.name || basename(isPluginVersion(root) ? dirname(root) : root)).replace(
    /[^\p{L}\p{N}-]/gu,
    "_",
  );
  const sources = [".mcp.json", manifest?.mcpServers ?? []].flat();
  const servers = sources.filter((source) => !isBundle(source)).flatMap(serversIn);
  return {
    name,
    root,
    servers: servers.map(([server, config]) => [`plugin_${name}_${server}`, config] as const),
    bundles: sources.filter(isBundle),
    events: ["hooks/hooks.json", manifest?.hooks ?? []].flat().flatMap(eventsIn),
  };
}

function unusable(path: string, error: unknown): TandemError {
  const cause = messageOf(error).replace(/\.?$/, ".");
  return new TandemError(
    "sandbox_unavailable",
    `${path} cannot be read. ${cause} Mend it, or take it out of "plugins".`,
  );
}
