import "./chat.css";
import { Link, Navigate, useParams, useSearch } from "@tanstack/react-router";
import { useEffect } from "react";
import { useMember, usePrivateName } from "../../api/viewer.ts";
import { Page } from "../../ui/page.tsx";
import { Empty, Failure, Loading } from "../../ui/status.tsx";
import { readStored, writeStored } from "../../ui/stored.ts";
import { Conversation } from "./conversation.tsx";
import { ChatHeader } from "./header.tsx";
import { useLive } from "./live.ts";
import { useChatChannels, usePlace } from "./place.ts";
import { ThreadList } from "./thread-list.tsx";

const LAST_CHANNEL = "last-channel";
const LAST_THREAD = "last-thread";

/** Leads to the thread that was open last, or else to the first channel. */
export function ChatStartPage() {
  const member = useMember();
  const { channels, error, hasFailed } = useChatChannels();
  const last = readStored(usePrivateName(LAST_CHANNEL));
  const lastThread = readStored(usePrivateName(LAST_THREAD));
  // Without a connection there is no list, and the last chat can still be written in.
  const known = channels ?? ((hasFailed || !navigator.onLine) && last ? [{ name: last }] : []);
  const channel = known.find(({ name }) => name === last) ?? known[0];
  const thread = (channel?.name === last && lastThread) || undefined;
  return (
    <Page title="Chat">
      <Failure error={error} />
      {!channels && !error && <Loading />}
      {channel && <Navigate to="/chat/$channel" params={{ channel: channel.name }} search={{ thread }} replace />}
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
  const [channelKey, threadKey] = [usePrivateName(LAST_CHANNEL), usePrivateName(LAST_THREAD)];
  const returnsTo = place.isDeleted ? undefined : thread;
  useEffect(() => {
    writeStored(channelKey, channel);
    writeStored(threadKey, returnsTo ?? "");
  }, [channelKey, threadKey, channel, returnsTo]);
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
