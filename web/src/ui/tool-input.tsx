import { CodeBlock } from "./code-block.tsx";
import { spelledOut } from "./unseen.ts";

/** Without the prefix that Claude Code gives Tandem's own tools. */
export const toolName = (tool: string) => tool.replace(/^mcp__tandem__/, "").replace(/^mcp__(.+?)__(.+)/, "$2 of $1");

/** A tool call's arguments, each in a block, so that a script reads as a script. Nothing is left out. */
export function ToolInput({ input }: { input: unknown }) {
  const isRecord = typeof input === "object" && input !== null && !Array.isArray(input);
  return Object.entries(isRecord ? input : { input }).map(([name, value]) => (
    <CodeBlock
      key={name}
      label={spelledOut(name)}
      code={spelledOut(typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2))}
      language={typeof value !== "string" ? "json" : name === "command" ? "bash" : undefined}
    />
  ));
}
