import type { Reach } from "./reach.ts";

/** The form of an agent's, a channel's or a job's name. */
export const SLUG = /^[A-Za-z0-9_-]{1,64}$/;

/** What a definition note says. */
export interface AgentSpec extends Reach {
  name: string;
  /** The vault that holds the definition. */
  definedIn: string;
  backend: "programmatic" | "attached";
  mode: "single-threaded" | "multi-threaded";
  systemPrompt: string;
  systemPromptMode: "append" | "replace";
  model?: string;
  /** Used while `model` is at its limit or down. */
  fallbackModel?: string;
  /** The size by which a session is compacted. */
  contextTokens?: number;
  /** Whether a reply holds all that Claude said in its turn, or the last part alone. */
  replies: "whole" | "final";
  /** Whether it gets the secret variables that name no agent. */
  sharedSecrets: boolean;
}

/** A message after a pause pays for the whole context again, so the CLI's own 370,000 tokens would be dear. */
export const contextLimitOf = ({ contextTokens = 200_000 }: Pick<AgentSpec, "contextTokens">): number => contextTokens;

/** An agent in service: its definition, as far as the owner has approved it. */
export interface Agent extends AgentSpec {
  /** The key of the definition note. Approval and private folders belong to it, not to the name. */
  definitionId: string;
}
