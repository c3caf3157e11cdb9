import { z } from "zod";
import { hasCode, messageOf } from "../core/errors.ts";
import { parseJsonBody } from "../core/json-body.ts";
import { parse } from "../core/parse.ts";
import type { ModelCall } from "../core/ports/gateway.ts";
import { Refusal } from "./exchange.ts";

/** Far above any conversation. */
const MAX_VALUES = 500_000;

const REMOTE_FIELDS = ["mcp_servers", "container"];
const INLINE_SOURCES: unknown[] = ["base64", "text", "content"];

/** These hold a tool's own data, in which the API follows nothing. */
const OPAQUE_FIELDS = ["input", "input_schema", "input_examples"];

const SUBJECT = "The request body";
const Counting = z.object({ model: z.string().min(1).max(256) });
const Generating = Counting.extend({ max_tokens: z.int().nonnegative() });

/** For a search tool without `max_uses`. The API pauses a call after about ten rounds of its own tools. */
const ASSUMED_WEB_SEARCHES = 10;
const SearchTool = z.object({
  type: z.string().startsWith("web_search"),
  max_uses: z.int().nonnegative().catch(ASSUMED_WEB_SEARCHES),
});

export interface ModelRequest {
  call: ModelCall;
  fields: Record<string, unknown>;
  /** `fields`, written out afresh, so that no server can read in it what the gateway did not: a repeated key, say. */
  body: Buffer;
}

/** Parses a request to the Messages API, which `generates` a message or only counts tokens. */
export async function parseModelRequest(bytes: Buffer, generates: boolean): Promise<ModelRequest> {
  try {
    const json = await parseJsonBody(bytes, MAX_VALUES);
    const { model } = parse(Counting, json, SUBJECT);
    const maxTokens = generates ? parse(Generating, json, SUBJECT).max_tokens : 0;
    const fields = json as Record<string, unknown>;
    // Servers written in Go match keys in any letter case, so "Model" could overrule "model".
    const odd = Object.keys(fields).find((key) => !/^[a-z\d_]+$/.test(key));
    if (odd !== undefined) throw new Error(`${SUBJECT} has no field "${odd.slice(0, 60)}". Fields are in snake_case.`);
    const body = Buffer.from(JSON.stringify(fields));
    const call = {
      model,
      maxTokens,
      requestBytes: body.length,
      fast: fields.speed === "fast",
      // Any block can ask for it, and `body` has only this spelling.
      cachesForAnHour: body.includes('"ttl":"1h"'),
      maxWebSearches: maxWebSearches(fields.tools),
    };
    return { call, fields, body };
  } catch (error) {
    throw new Refusal(hasCode(error, "too_large") ? 413 : 400, messageOf(error));
  }
}

function maxWebSearches(tools: unknown): number {
  return [tools].flat().reduce<number>((sum, tool) => sum + (SearchTool.safeParse(tool).data?.max_uses ?? 0), 0);
}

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
