import { hash } from "node:crypto";
import { z } from "zod";
import type { Agent } from "./agent.ts";

/** The two settings files that Claude Code reads by itself in a `.claude` folder. */
export const SETTINGS_NAMES = ["settings.json", "settings.local.json"];
/** The same from the top of a project. */
export const SETTINGS_FILES = SETTINGS_NAMES.map((name) => `.claude/${name}`);

/** A program that a workspace asks Claude Code to run: one server of its `.mcp.json`, or the hooks of one settings file. */
const ProjectTool = z.object({
  kind: z.enum(["mcp", "hooks"]),
  name: z.string().describe("The server's name, or the events that the hooks are for."),
  file: z.string().describe("From the top of the workspace."),
  config: z.record(z.string(), z.unknown()),
  scripts: z.array(z.string()).describe("The files that the hooks start. Their contents count as part of it."),
  digest: z.string().describe("Stands for exactly this content in this workspace."),
});
export type ProjectTool = z.infer<typeof ProjectTool>;

/** One as the owner reviews it. */
export const ListedProjectTool = ProjectTool.omit({ config: true }).extend({
  text: z.string().describe("Its entry as JSON, with any invisible characters spelt out."),
  isApproved: z.boolean(),
});
export type ListedProjectTool = z.infer<typeof ListedProjectTool>;

export interface ProjectTools {
  tools: ProjectTool[];
  /** What could not be read, each with its cause and its fix. */
  problems: string[];
}

/** An entry of Claude Code's `mcpServers`. What else it has is for the CLI to read. */
export const McpServer = z
  .looseObject({
    type: z.enum(["stdio", "http", "streamable-http", "sse", "ws"]).optional(),
    command: z.string().optional(),
    args: z.array(z.string()).optional(),
    env: z.record(z.string(), z.string()).optional(),
    url: z.string().optional(),
    headers: z.record(z.string(), z.string()).optional(),
  })
  .refine(
    ({ type = "stdio", command, url }) => (type === "stdio" ? command : url),
    'needs a "command", or a "url" and "type": "http"',
  );

export const isApproved = ({ approvedDigests = [] }: Agent, { digest }: { digest: string }) =>
  approvedDigests.includes(digest);

export const titleOf = ({ kind, name, file }: Pick<ProjectTool, "kind" | "name" | "file">) =>
  kind === "mcp" ? `the MCP server ${name} of ${file}` : `the ${name} hooks of ${file}`;

/** A notice of the servers and hooks that do not run, with a `key` that changes when they do. Undefined if all run. */
export function describeMissing(agent: Agent, { tools, problems }: ProjectTools) {
  const waiting = tools.filter((tool) => !isApproved(agent, tool));
  const request = `${agent.name} works without ${new Intl.ListFormat("en-GB").format(waiting.map(titleOf))}. The owner can approve what is there now on the agent's page, or with \`tandem agent tools approve ${agent.name}\`.`;
  const text = [...(waiting.length > 0 ? [request] : []), ...problems].join(" ");
  const key = hash("sha256", JSON.stringify([agent.definitionId, waiting, problems]));
  return text ? { text, key } : undefined;
}
