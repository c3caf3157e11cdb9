import type { Generated } from "kysely";

/** An inbound message that has been put to attached clients. The row stays when the message ends. */
interface Offers {
  /** A message that is put again gets a new one, so that a stream which has passed it pushes it again. */
  seq: Generated<number>;
  message_id: string;
  /** Set while a client has claimed it. */
  claimed_at: string | null;
  claimed_by: string | null;
  /** The token or the client that the claim was made with. */
  principal_id: string | null;
}

/** A Claude Code client of the owner's own, as far as a channel knows it. */
interface AttachedSessions {
  channel: string;
  id: string;
  via: "mcp" | "bridge";
  /** What the client calls itself. */
  client: string;
  /** The token or the sign-in that it came with. */
  principal_id: string | null;
  /** 1 if it may answer, and not only watch. */
  answers: number;
  connected_at: string;
  /** It counts as connected until then. Each request and each minute of an open stream move this on. */
  live_until: string;
}

/** Where the verdict on an approval goes, when a client has relayed it. */
interface Relays {
  approval_id: string;
  channel: string;
  session: string | null;
  /** The client's own name for the request. */
  request_id: string;
}

export interface ChannelTables {
  relays: Relays;
  offers: Offers;
  attached_sessions: AttachedSessions;
  channels: { name: string; transport: string; config_json: string; identity: string | null; is_scratch: number };
  channel_state: { channel: string; key: string; value_json: string };
}
