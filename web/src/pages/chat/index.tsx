import "./chat.css";
import { Link, Navigate, useParams, useSearch } from "@tanstack/react-router";
import { useEffect } from "react";
import { useMember } from "../../api/viewer.ts";
import { Page } from "../../ui/page.tsx";
import { Empty, Failure, Loading } from "../../ui/status.tsx";
import { readStored, writeStored } from "../../ui/stored.ts";
import { Conversation } from "./conversation.tsx";
import { ChatHeader } from "./header.tsx";
import { useLive } from "./live.ts";
import { useChatChannels, usePlace } from "./place.ts";
import { ThreadList } from "./thread-list.tsx";

const LAST_CHANNEL = "last-channel";

/** Leads to the chat that was open last, or else to the first. */
export function ChatStartPage() {
  const member = useMember();
  const { channels, error } = useChatChannels();
  const last = readStored(LAST_CHANNEL);
  // Without a connection there is no list, and the last chat can still be written in.
  const known = channels ?? ((error || !navigator.onLine) && last ? [{ name: last }] : []);
  const channel = known.find(({ name }) => name === last) ?? known[0];
  return (
    <Page title="Chat">
      <Failure error={error} />
      {!channels && !error && <Loading />}
      {channel && <Navigate to="/chat/$channel" params={{ channel: channel.name }} replace />}
      {channels?.length === 0 && (
        <Empty title="Nobody to talk to yet">
          {member ? (
            "Ask the owner to share an agent with you."
          ) : (
            <Link to="/agents/new" className="button primary">
              Create an agent
            </Link>
          )}
        </Empty>
      )}
    </Page>
  );
}

export function ChatPage() {
  const { channel } = useParams({ from: "/chat/$channel" });
  if (useMember()?.channels.every(({ name }) => name !== channel))
    return (
      <Page title="No such chat">
        <p>
          No agent named {channel} is shared with you. <Link to="/chat">Go to your chats</Link>.
        </p>
      </Page>
    );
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
