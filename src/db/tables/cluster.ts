import type { ClusterNode } from "../../core/ports/cluster.ts";

export interface ClusterTables {
  nodes: {
    id: string;
    name: string;
    role: ClusterNode["role"];
    /** What the node last said of itself. pg-boss knows whether it is still there. */
    state: Exclude<ClusterNode["state"], "lost">;
    version: string;
    started_at: string;
    max_turns: number;
    shared_root: string;
    time_zone: string;
  };
  placements: {
    lane: string;
    /** Drains the lane for as long as it takes turns. */
    node_id: string;
    /** Where the thread's last turn left its files. */
    files_node_id: string | null;
  };
  /** One part of an agent's private folder, as the nodes last uploaded it. `folder-sync/store.ts` describes the columns. */
  folder_copies: {
    folder: string;
    part: string;
    origin: string;
    version: number;
    entries_json: string;
    too_large_on_json: string;
  };
  /** The bytes of those files. `loose_since` is null once a version has them. */
  folder_chunks: {
    folder: string;
    part: string;
    blob: string;
    position: number;
    bytes: Uint8Array;
    loose_since: string | null;
  };
  /** The model calls that have been admitted and not yet paid for. */
  spend_reservations: {
    id: string;
    node_id: string;
    day: string;
    definition_id: string;
    origin_id: string;
    person: string;
    worst_usd: number;
  };
}
