import "./chat.css";
import { Link, Navigate, useParams, useSearch } from "@tanstack/react-router";
import { useEffect } from "react";
import { Page } from "../../ui/page.tsx";
import { Empty, Loaded } from "../../ui/status.tsx";
import { readStored, writeStored } from "../../ui/stored.ts";
import { Conversation } from "./conversation.tsx";
import { ChatHeader } from "./header.tsx";
import { useLive } from "./live.ts";
import { useChannels, usePlace } from "./place.ts";
import { ThreadList } from "./thread-list.tsx";

const LAST_CHANNEL = "last-channel";

/** Leads to the chat that was open last, or else to the first. */
export function ChatStartPage() {
  return (
    <Page title="Chat">
      <Loaded query={useChannels()}>
        {({ channels }) => {
          const channel = channels.find(({ name }) => name === readStored(LAST_CHANNEL)) ?? channels[0];
          if (channel) return <Navigate to="/chat/$channel" params={{ channel: channel.name }} replace />;
          return (
            <Empty title="Nobody to talk to yet">
              <Link to="/agents/new" className="button primary">
                Create an agent
              </Link>
            </Empty>
          );
        }}
      </Loaded>
    </Page>
  );
}

export function ChatPage() {
  const { channel } = useParams({ from: "/chat/$channel" });
  return <Chat key={channel} channel={channel} />;
}

function Chat({ channel }: { channel: string }) {
  const { thread, message } = useSearch({ strict: false });
  const place = usePlace(channel, thread);
  const live = useLive(channel, place.exists === true);
  useEffect(() => writeStored(LAST_CHANNEL, channel), [channel]);
  return (
    <div className="chat">
      <div className="chat-side">
        <ThreadList place={place} />
      </div>
      <div className="chat-main">
        <ChatHeader place={place} />
        <Conversation key={`${thread}/${message}`} place={place} live={live} sought={message} />
      </div>
    </div>
  );
}
