/** Whose a name is. A definition has one row that is not `former`. */
interface AgentNames {
  name: string;
  /** Null for what was found under a name with no definition to go with it. */
  definition_id: string | null;
  /**
   * `current`: all of the agent's is filed under this name, whether or not it is in service.
   * `deleted`: its history alone is. `former`: it has been renamed, and nothing is.
   */
  state: "current" | "deleted" | "former";
}

/** A field of a note that still has an agent's old name. It is read as `fresh` until the note has been rewritten. */
interface StaleFields {
  note_id: string;
  /** As `canonicalKey` spells it. */
  field: string;
  stale_json: string;
  fresh_json: string;
}

export interface AgentNameTables {
  agent_names: AgentNames;
  stale_fields: StaleFields;
}
