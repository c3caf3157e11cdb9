import { useDeferredValue } from "react";
import type { ListedMessage } from "../../../../src/http/api/listed-message.ts";
import { Markdown } from "../../ui/markdown.tsx";
import type { Stream } from "./streams.ts";
import { ToolCalls } from "./tools.tsx";

interface LiveReplyProps {
  /** The inbound message that is being answered. */
  message: ListedMessage;
  agent: string;
  stream?: Stream;
  isWaiting: boolean;
}

export function LiveReply({ message, agent, stream, isWaiting }: LiveReplyProps) {
  const blocks = stream?.messageId === message.id ? [...stream.said, stream.saying] : [];
  const text = useDeferredValue(blocks.join("\n\n"));
  return (
    <article className="message outbound" aria-label="Reply under way" aria-live="off">
      <p className="sender">{agent}</p>
      {message.toolCalls && <ToolCalls id={message.id} />}
      {text && <Markdown text={text} />}
      <p className="meta">
        <span className="pulse" />
        {isWaiting ? "Waiting for you" : "Working"}
      </p>
    </article>
  );
}
