import type { Reach } from "./reach.ts";

/** The form of an agent's, a channel's or a job's name. */
export const SLUG = /^[A-Za-z0-9_-]{1,64}$/;

/** What a definition note says. */
export interface AgentSpec extends Reach {
  name: string;
  /** The vault that holds the definition. */
  home: string;
  backend: "programmatic" | "attached";
  mode: "single-threaded" | "multi-threaded";
  systemPrompt: string;
  systemPromptMode: "append" | "replace";
  model?: string;
}

/** An agent in service: its definition, as far as the owner has approved it. */
export interface Agent extends AgentSpec {
  /** The key of the definition note. Approval and private folders belong to it, not to the name. */
  definitionId: string;
}
