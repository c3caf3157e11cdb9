import { chatOfThread, dispatch, lastDeparture } from "../conversations/chats.ts";
import type { Outbox } from "../conversations/outbox.ts";
import { type Inbound, loadThread } from "../conversations/rows.ts";
import { isGroup } from "../core/audience.ts";
import type { Tx } from "../db/database.ts";
import type { Lanes } from "../queue/lanes.ts";
import type { Previews } from "./previews.ts";

const NONE = "No web server is running in this thread. Ask the agent to start one in the background.";
const NOT_ON_MACOS = "On macOS an agent's programs cannot listen on a port, so there are no previews.";
const ON_A_WORKER =
  'Only the node that has a sandbox can serve its preview, and this one is a worker. To have previews, set the agent\'s "worker" to the node that serves the app.';

/** Not every service tells a bot who has left a group, so a link that is sent to one also runs out. */
const GROUP_LINK_MS = 3600_000;

interface NoticesDeps {
  lanes: Lanes;
  outbox: Outbox;
  previews: Previews;
  /** In a cluster. A worker listens on no port. */
  node?: { name: string; isWorker: boolean };
}

/** Tells a thread of its previews. A link holds a key, so it goes to a chat app alone, and into no message or note. */
export function createPreviewNotices({ lanes, outbox, previews, node }: NoticesDeps) {
  /** Sends the links if the thread is a chat's. Returns the sentences for the thread itself, which hold no link. */
  async function tell(tx: Tx, threadId: string, person: string, ports: number[]): Promise<string[]> {
    const running = (port: number) =>
      `A web server is running on port ${port}${node ? ` of the node ${node.name}` : ""}.`;
    if (node?.isWorker) return ports.map((port) => `${running(port)} ${ON_A_WORKER}`);
    const thread = await loadThread(tx, threadId);
    const chat = await chatOfThread(tx, thread.channel, threadId);
    const howToOpen = `Open it with **Open preview** in the web chat, or get its link with \`tandem thread preview ${threadId}\`.`;
    if (chat === undefined) return ports.map((port) => `${running(port)} ${howToOpen}`);

    const departure = await lastDeparture(tx, thread.channel, chat);
    const expiresAt = isGroup(thread.audience) ? new Date(Date.now() + GROUP_LINK_MS).toISOString() : undefined;
    const holder = { person, scopes: [], expiresAt, chat: { departure } };
    const listed = (await previews.list(thread, holder)).filter(({ port }) => ports.includes(port));
    for (const { port, url } of listed) {
      if (!url) continue;
      const who = new URL(url).hostname.endsWith(".localhost")
        ? "This link opens it on Tandem's own machine"
        : "Whoever has this link can use it";
      const text = `${running(port)} ${who}${expiresAt ? " for an hour" : ""}:\n\n${url}`;
      await dispatch(tx, lanes, thread.channel, { chat, text, isForAdmitted: true });
    }
    return listed.flatMap(({ port, problem }) => (problem ? `${running(port)} ${problem}` : []));
  }

  return {
    /** A server has come up in the course of this message. */
    async announce(tx: Tx, inbound: Inbound, port: number): Promise<void> {
      for (const words of await tell(tx, inbound.thread_id, inbound.person, [port]))
        await outbox.notify(tx, inbound, `preview:${inbound.id}:${port}`, words);
    },

    /** Answers `/preview`. */
    async describe(tx: Tx, threadId: string | undefined, person: string): Promise<string> {
      if (process.platform === "darwin") return NOT_ON_MACOS;
      const ports = threadId ? previews.portsOf(threadId) : [];
      if (!threadId || ports.length === 0)
        return node ? `${NONE} One on another node than ${node.name} cannot be previewed from here.` : NONE;
      return (await tell(tx, threadId, person, ports)).join("\n\n") || "`/stop` ends the server, and the link with it.";
    },
  };
}
