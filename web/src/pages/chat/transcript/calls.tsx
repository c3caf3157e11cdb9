import { createPatch } from "diff";
import type { ReactNode } from "react";
import { CodeBlock } from "../../../ui/code-block.tsx";
import { Diff } from "../../../ui/diff.tsx";
import { ToolInput, toolName } from "../../../ui/tool-input.tsx";
import { spelledOut } from "../../../ui/unseen.ts";

/** What a call of one of Claude Code's tools did, and the argument that says to what. */
const VERBS = new Map([
  ["Bash", ["Ran", "command"]],
  ["Read", ["Read", "file_path"]],
  ["Edit", ["Edited", "file_path"]],
  ["Write", ["Wrote", "file_path"]],
  ["Grep", ["Searched files", "pattern"]],
  ["Glob", ["Listed files", "pattern"]],
  ["WebFetch", ["Fetched", "url"]],
  ["WebSearch", ["Searched the web", "query"]],
  ["Agent", ["Asked a subagent", "description"]],
  ["Skill", ["Used a skill", "skill"]],
]);

interface ReadCall {
  verb: string;
  gist: string;
  body: ReactNode;
  /** Absent if the result only says that it worked. */
  resultLabel?: string;
}

/** An input that has been cut short is no longer JSON. */
function parse(input: string): unknown {
  try {
    return JSON.parse(input);
  } catch {
    return input;
  }
}

const isText = (entry: [string, unknown]): entry is [string, string] => typeof entry[1] === "string";

export function readCall(tool: string, input: string): ReadCall {
  const parsed = parse(input);
  const texts: Record<string, string | undefined> =
    typeof parsed === "string" ? { input } : Object.fromEntries(Object.entries(Object(parsed)).filter(isText));
  const [verb = toolName(tool), key = ""] = VERBS.get(tool) ?? [];
  const call = { verb, gist: spelledOut(texts[key] ?? Object.values(texts)[0] ?? "") };
  const { command, old_string: before, new_string: after, content } = texts;

  if (tool === "Bash" && command !== undefined)
    return {
      ...call,
      body: <CodeBlock code={spelledOut(command)} language="bash" label="Command" />,
      resultLabel: "Output",
    };
  if (tool === "Edit" && before !== undefined && after !== undefined)
    return { ...call, body: <Change {...{ before, after }} /> };
  if (tool === "Write" && content !== undefined) return { ...call, body: <Change before="" after={content} /> };
  return { ...call, body: <ToolInput input={parsed} />, resultLabel: "Result" };
}

function Change({ before, after }: Record<"before" | "after", string>) {
  const whole = (text: string) => spelledOut(text.replaceAll("\r\n", "\n")).replace(/([^\n])$/, "$1\n");
  return <Diff diff={createPatch("", whole(before), whole(after))} />;
}
