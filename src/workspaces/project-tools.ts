import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { join, relative } from "node:path";
import { z } from "zod";
import type { Agent } from "../core/agent.ts";
import { hasCode, messageOf } from "../core/errors.ts";
import { readSmallFile } from "../core/files.ts";
import { parse, parseJson } from "../core/parse.ts";
import { isWithin } from "../core/ports/sandbox.ts";
import { McpServer, type ProjectTool, type ProjectTools, SETTINGS_FILES } from "../core/project-tools.ts";
import { decodeText, oneLine } from "../core/text.ts";
import { TOOL_SERVER } from "../core/tools.ts";
import { realPathOf } from "../sandbox/host.ts";
import { kindOf } from "./files.ts";
import { startedBy } from "./started-programs.ts";
import { isInstalled } from "./survey.ts";

export const MCP_FILE = ".mcp.json";
const MAX_SERVERS = 50;
const MAX_SCRIPT_MIB = 16;

const McpFile = z.object({
  mcpServers: z
    .record(z.string(), z.unknown())
    .refine((servers) => Object.keys(servers).length <= MAX_SERVERS, `has over ${MAX_SERVERS} servers`),
});

const Hook = z.looseObject({ type: z.string(), command: z.string().optional(), args: z.array(z.string()).optional() });
const Settings = z.object({
  hooks: z.record(z.string(), z.array(z.looseObject({ hooks: z.array(Hook) }))).nullish(),
  disableAllHooks: z.boolean().nullish(),
});

/** A script that cannot be read, such as a large program, counts by its size. */
function contentOf(folder: string, script: string): string | undefined {
  const path = realPathOf(join(folder, script));
  try {
    return hash("sha256", readSmallFile(path, MAX_SCRIPT_MIB));
  } catch {
    return kindOf(path) === "file" ? `${statSync(path).size} bytes` : undefined;
  }
}

/**
 * The MCP servers and hooks of the owner's own folder, where the agent cannot change the files that name them. In a
 * thread's `copy` of that folder, hooks start the copy's scripts, and so count only if those are the same.
 */
export function readProjectTools({ workspace, otherMcps }: Agent, copy?: string): ProjectTools {
  const problems: string[] = [];
  if (!workspace) return { tools: [], problems };
  const top = realPathOf(workspace);

  function attempt<Result>(what: string, read: () => Result): Result | undefined {
    try {
      return read();
    } catch (error) {
      if (!hasCode(error, "ENOENT", "ENOTDIR")) problems.push(`${what}: ${oneLine(messageOf(error), 500)}`);
      return undefined;
    }
  }

  function read<Schema extends z.ZodType>(file: string, schema: Schema, what: string) {
    return attempt(`The ${what} of ${file} cannot be read`, () => {
      const text = decodeText(readSmallFile(join(top, file), 1)).trim();
      return text === "" ? undefined : parse(schema, parseJson(text, "It"), "It");
    });
  }

  function toolOf(tool: Omit<ProjectTool, "digest">): ProjectTool {
    const contents = tool.scripts.map((script) => contentOf(top, script));
    return { ...tool, digest: hash("sha256", JSON.stringify([top, tool, contents])) };
  }

  const servers = Object.entries(read(MCP_FILE, McpFile, "MCP servers")?.mcpServers ?? {}).flatMap(([key, entry]) => {
    const name = oneLine(key, 64);
    // The definition's own server takes the place of one with its name.
    if (otherMcps.some((server) => server.name === name)) return [];
    const config = attempt(`The MCP server ${name} of ${MCP_FILE} is left out`, () => {
      if (name === TOOL_SERVER) throw new Error("That is the name of Tandem's own tools. Choose another.");
      return parse(McpServer, entry, "It");
    });
    return config ? toolOf({ kind: "mcp", name, file: MCP_FILE, config, scripts: [] }) : [];
  });

  const settings = SETTINGS_FILES.map((file) => ({
    file,
    ...read(file, Settings, "hooks"),
  }));
  const areOff = settings.findLast(({ disableAllHooks }) => typeof disableAllHooks === "boolean")?.disableAllHooks;
  const hooks = (areOff ? [] : settings).flatMap(({ file, hooks }) => {
    const events = Object.entries(hooks ?? {}).filter(([, groups]) => groups.some(({ hooks }) => hooks.length > 0));
    if (events.length === 0) return [];
    const commands = events
      .flatMap(([, groups]) => groups.flatMap(({ hooks }) => hooks))
      .map(({ command = "", args = [] }) => [command, ...args].join(" "));
    const scripts = startedBy({ commands }, top)
      .filter((path) => isWithin(path, top) && !isInstalled(path, [top]) && kindOf(realPathOf(path)) === "file")
      .map((path) => relative(top, path));
    const differing = scripts.find((script) => copy && contentOf(copy, script) !== contentOf(top, script));
    if (differing) {
      const cause = `this thread's checkout lacks ${oneLine(differing, 200)} as the owner has it`;
      problems.push(`The hooks of ${file} are left out: ${cause}. Commit that file, and begin a new thread.`);
      return [];
    }
    const name = oneLine(events.map(([event]) => event).join(", "), 200);
    return toolOf({ kind: "hooks", name, file, config: Object.fromEntries(events), scripts });
  });

  return { tools: [...servers, ...hooks], problems };
}
