const REMOTE_FIELDS = ["mcp_servers", "container"];
const INLINE_SOURCES: unknown[] = ["base64", "text", "content"];

/** These hold a tool's own data, in which the API follows nothing. */
const OPAQUE_FIELDS = ["input", "input_schema", "input_examples"];

/** Names the part of a model request that would make the API reach out on the agent's behalf, if there is one. */
export function findRemoteFetch(request: Record<string, unknown>): string | undefined {
  const field = REMOTE_FIELDS.find((name) => !isEmpty(request[name]));
  if (field) return `"${field}"`;
  return first([request.tools ?? []].flat(), findServerTool) ?? findInContent([request.system, request.messages]);
}

/** New server-side tools appear all the time, so only the kind that is known to run in the client passes. */
function findServerTool(tool: unknown): string | undefined {
  const type = isRecord(tool) ? (tool.type ?? "custom") : "unknown";
  return type === "custom" ? undefined : `the server-side tool ${quote(type)}`;
}

function findInContent(value: unknown): string | undefined {
  if (Array.isArray(value)) return first(value, findInContent);
  if (!isRecord(value)) return undefined;
  // A search result's `source` is a string, and only a label.
  if (isRecord(value.source) && !INLINE_SOURCES.includes(value.source.type)) {
    return `a source of type ${quote(value.source.type)}`;
  }
  // A message can add a tool to those of the request.
  if (value.type === "tool_addition" && isRecord(value.tool) && value.tool.type !== "tool_reference") {
    return findServerTool(value.tool.type === "tool_definition" ? value.tool.definition : value.tool);
  }
  // Some compatible servers take OpenAI's `image_url` blocks too.
  if (typeof value.type === "string" && value.type.endsWith("url")) return `a block of type ${quote(value.type)}`;
  return first(Object.keys(value), (key) => (OPAQUE_FIELDS.includes(key) ? undefined : findInContent(value[key])));
}

function first<Item>(items: Item[], find: (item: Item) => string | undefined): string | undefined {
  for (const item of items) {
    const found = find(item);
    if (found) return found;
  }
  return undefined;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isEmpty(value: unknown): boolean {
  return value === undefined || value === null || (Array.isArray(value) && value.length === 0);
}

function quote(value: unknown): string {
  return JSON.stringify(value ?? null).slice(0, 60);
}
