import { expect, test } from "vitest";
import { findRemoteFetch } from "./model-request.ts";

const image = { type: "image", source: { type: "url", url: "https://a.example/" } };
const clientTool = { name: "t", input_schema: { properties: image, default: image }, input_examples: [image] };
const saying = (...content) => ({ messages: [{ role: "user", content }] });
const adding = (tool) => saying({ type: "tool_addition", tool });
const nested = { type: "document", source: { type: "content", content: [image] } };

test.each([
  ["web_fetch_20250910", { tools: [clientTool, { type: "web_fetch_20250910", name: "web_fetch" }] }],
  ["not_yet_invented", { tools: { type: "not_yet_invented" } }],
  ["web_search_20250305", adding({ type: "tool_definition", definition: { type: "web_search_20250305" } })],
  ["mcp_toolset_reference", adding({ type: "mcp_toolset_reference" })],
  ["mcp_servers", { mcp_servers: [{ url: "https://a.example/" }] }],
  ["container", { container: "c1" }],
  ["url", saying(image)],
  ["url", { system: [image] }],
  ["url", saying({ type: "tool_result", content: [nested] })],
  ["file", saying({ type: "document", source: { type: "file", file_id: "f" } })],
  ["image_url", saying({ type: "image_url", image_url: { url: "https://a.example/" } })],
])("finds %s (%#)", (name, request) => {
  expect(findRemoteFetch(request)).toContain(`"${name}"`);
});

test.each([
  ["client tools", { tools: [clientTool, { ...clientTool, type: "custom" }] }],
  ["added client tools", adding({ type: "tool_definition", definition: clientTool })],
  ["a reference to a tool", adding({ type: "tool_reference", name: "t" })],
  ["a tool's input", saying({ type: "tool_use", input: { ...image, mcp_servers: [1] } })],
  ["inline images", saying({ type: "image", source: { type: "base64", data: "AA==" } })],
  ["a search result's label", saying({ type: "search_result", source: "https://a.example/", content: [] })],
  ["an output schema", { output_config: { format: { schema: image } } }],
  ["empty fields", { mcp_servers: [], container: null, tools: null, messages: [null, "x"] }],
])("lets %s pass", (_, request) => {
  expect(findRemoteFetch(request)).toBeUndefined();
});
