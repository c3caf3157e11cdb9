/** The parts of a Messages API request that the script reads. */
export interface ModelRequest {
  model?: string;
  stream?: boolean;
  system?: Content;
  messages?: { role: string; content: Content }[];
  tools?: { name: string }[];
}

type Content = string | ContentBlock[] | undefined;

interface ContentBlock {
  type: string;
  text?: string;
  content?: Content;
  is_error?: boolean;
}

const REMINDER = /<system-reminder>[\s\S]*?<\/system-reminder>/g;

/** All that the user has said, oldest first, without the CLI's reminders. */
export function userTexts(request: ModelRequest): string[] {
  return contentsBy("user", request).flatMap(spokenTexts);
}

/** How many answers the model has given since the user last said anything. */
export function answersSinceUser({ messages = [] }: ModelRequest): number {
  const spokeAt = messages.findLastIndex(({ role, content }) => role === "user" && spokenTexts(content).length > 0);
  return messages.slice(spokeAt + 1).filter(({ role }) => role === "assistant").length;
}

/** The tool results in the latest message, each as `result: OUTPUT` or `error: OUTPUT`. */
export function toolResults(request: ModelRequest): string[] {
  return blocksOf(contentsBy("user", request).at(-1))
    .filter(({ type }) => type === "tool_result")
    .map(
      ({ is_error, content }) =>
        `${is_error ? "error" : "result"}: ${spokenTexts(content).join("\n") || JSON.stringify(content)}`,
    );
}

/** What a subagent has answered, if the latest message tells of one that has finished. */
export function subagentResult(request: ModelRequest): string | undefined {
  return /<result>(.*?)<\/result>/s.exec(textsOf(contentsBy("user", request).at(-1)).join())?.[1];
}

export function systemPrompt(request: ModelRequest): string {
  return [request.system, ...contentsBy("system", request)].flatMap(textsOf).join("\n");
}

function contentsBy(role: string, { messages = [] }: ModelRequest): Content[] {
  return messages.filter((message) => message.role === role).map((message) => message.content);
}

function blocksOf(content: Content): ContentBlock[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
}

function textsOf(content: Content): string[] {
  return blocksOf(content).flatMap((block) => (block.type === "text" ? [block.text ?? ""] : []));
}

function spokenTexts(content: Content): string[] {
  return textsOf(content)
    .map((text) => text.replace(REMINDER, "").trim())
    .filter(Boolean);
}
