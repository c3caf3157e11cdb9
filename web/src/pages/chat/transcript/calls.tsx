import { createPatch } from "diff";
import type { ReactNode } from "react";
import { CodeBlock } from "../../../ui/code-block.tsx";
import { Diff } from "../../../ui/diff.tsx";
import { ToolInput, toolName } from "../../../ui/tool-input.tsx";
import { spelledOut } from "../../../ui/unseen.ts";

/** What a call of one of Claude Code's tools is to do, what it then did, and the argument that says to what. */
const VERBS = new Map([
  ["Bash", ["Run", "Ran", "command"]],
  ["Read", ["Read", "Read", "file_path"]],
  ["Edit", ["Edit", "Edited", "file_path"]],
  ["Write", ["Write", "Wrote", "file_path"]],
  ["Grep", ["Search files", "Searched files", "pattern"]],
  ["Glob", ["List files", "Listed files", "pattern"]],
  ["WebFetch", ["Fetch", "Fetched", "url"]],
  ["WebSearch", ["Search the web", "Searched the web", "query"]],
  ["Agent", ["Ask a subagent", "Asked a subagent", "description"]],
  ["Skill", ["Use a skill", "Used a skill", "skill"]],
  ["AskUserQuestion", ["Ask", "Asked", "question"]],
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

/** A call that waits for approval, or was denied, has done nothing, so only one that `isDone` is in the past tense. */
export function readCall(tool: string, input: string, isDone: boolean): ReadCall {
  const parsed = parse(input);
  const fields = tool === "AskUserQuestion" ? Object(parsed).questions?.[0] : parsed;
  const texts: Record<string, string | undefined> =
    typeof parsed === "string" ? { input } : Object.fromEntries(Object.entries(Object(fields)).filter(isText));
  const [toDo = toolName(tool), done = toDo, key = ""] = VERBS.get(tool) ?? [];
  const call = { verb: isDone ? done : toDo, gist: spelledOut(texts[key] ?? Object.values(texts)[0] ?? "") };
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
