import { requireChannel } from "../agents/routing.ts";
import type { Approvals } from "../approvals/approvals.ts";
import type { ChannelRuntime } from "../channels/channel-runtime.ts";
import type { MessageStore } from "../conversations/message-store.ts";
import type { Holdings } from "../core/ports/revocation.ts";
import type { Basics } from "../queue/lanes.ts";
import { createAnswers } from "./answers.ts";
import { createClaims } from "./claims.ts";
import { describePending, describeQueue, listUnattended } from "./describe.ts";
import { createFeed } from "./feed.ts";
import { isAttached } from "./offers.ts";
import { createPoster } from "./poster.ts";
import { createPresence } from "./presence.ts";
import { createRelay } from "./relay.ts";
import type { ClientResponder } from "./responder.ts";

interface AttachedDeps extends Basics<"db" | "lanes" | "bus"> {
  messages: MessageStore;
  responder: ClientResponder;
  approvals: Approvals;
  channelRuntime: ChannelRuntime;
}

export type Attached = ReturnType<typeof createAttached>;

/** All that an attached client can do. A client is a Claude Code that the owner runs; docs and routes call it a session. */
export function createAttached({ db, lanes, bus, messages, responder, approvals, channelRuntime }: AttachedDeps) {
  const claims = createClaims({ db, lanes, messages, offer: responder.offer });
  const presence = createPresence({ db, bus });
  const poster = createPoster({ db, lanes, bus, messages });
  return {
    ...createFeed({ db, bus, claims, presence }),
    ...createAnswers({ db, messages, claims, responder, channelRuntime, poster }),
    relay: createRelay({ db, approvals, poster }),
    presence,
    lapseWorker: claims.lapseWorker,

    holdings: {
      async holders() {
        const rows = [...(await presence.holders()), ...(await claims.holders())];
        return rows.flatMap(({ principal_id }) => principal_id ?? []);
      },
      async release(principalId) {
        await presence.revoke(principalId);
        await claims.revoke(principalId);
      },
    } satisfies Holdings,

    unattended: () => listUnattended(db),

    async pending(channel: string) {
      const { count, items } = await describePending(db, channel);
      return { count, items: items.map(({ id, preview }) => ({ id, preview })) };
    },

    async overview(channel: string) {
      const routing = await requireChannel(db, channel);
      const sessions = await presence.list(channel);
      return { attached: isAttached(routing), sessions, ...(await describeQueue(db, channel)) };
    },
  };
}
