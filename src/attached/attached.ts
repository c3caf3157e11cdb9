import { requireChannel } from "../agents/routing.ts";
import type { Holdings } from "../core/ports/revocation.ts";
import { type AnswersDeps, createAnswers } from "./answers.ts";
import { type ClaimsDeps, createClaims } from "./claims.ts";
import { describePending, describeQueue, listUnattended } from "./describe.ts";
import { createFeed, type FeedDeps } from "./feed.ts";
import { isAttached } from "./offers.ts";
import { createPoster } from "./poster.ts";
import { createPresence } from "./presence.ts";
import { createRelay, type RelayDeps } from "./relay.ts";

type AttachedDeps = Omit<AnswersDeps & ClaimsDeps & FeedDeps & RelayDeps, "claims" | "presence" | "poster">;

/** The second way to answer a channel: a Claude Code session that the owner runs. */
export function createAttached(deps: AttachedDeps) {
  const { db } = deps;
  const parts = { ...deps, claims: createClaims(deps), presence: createPresence(deps), poster: createPoster(deps) };
  return {
    ...createFeed(parts),
    ...createAnswers(parts),
    relay: createRelay(parts),
    sessions: parts.presence,
    lapseWorker: parts.claims.lapseWorker,

    holdings: {
      async holders() {
        const rows = [...(await parts.presence.holders()), ...(await parts.claims.holders())];
        return rows.flatMap(({ principal_id }) => principal_id ?? []);
      },
      async release(principalId) {
        await parts.presence.revoke(principalId);
        await parts.claims.revoke(principalId);
      },
    } satisfies Holdings,

    unattended: () => listUnattended(db),

    async pending(channel: string) {
      const { count, items } = await describePending(db, channel);
      return { count, items: items.map(({ id, preview }) => ({ id, preview })) };
    },

    async overview(channel: string) {
      const routing = await requireChannel(db, channel);
      const sessions = await parts.presence.list(channel);
      return { attached: isAttached(routing), sessions, ...(await describeQueue(db, channel)) };
    },
  };
}
