/** What is filed under an agent's name. Each list holds names. */
export interface Belongings {
  variables: string[];
  mcpTokens: string[];
  /** Whether a credential has its name, and the other agents that run on that one. */
  credential: boolean;
  credentialUsers: string[];
  jobs: string[];
  /** The tokens and the OAuth clients that are good for its channel alone. */
  tokens: number;
  clients: number;
  allowedTools: string[];
  /** The added channels that name it as their agent. */
  channels: string[];
  /** The agents that have it among their `delegates` or `channels`. */
  listedBy: string[];
  /** Other agents' jobs whose answers go to its channel. */
  deliveringJobs: string[];
  getsNotices: boolean;
  /** Those that wait or are being answered. */
  openMessages: number;
  messages: number;
}

/** What deleting the agent does, in a sentence for each kind of thing that it has. */
export function whatGoes(has: Belongings): string[] {
  const listed = (label: string, names: string[]) => names.length > 0 && `${label}: ${names.join(", ")}.`;
  const counted = (label: string, count: number) => count > 0 && `${label}: ${count}.`;
  const lines = [
    counted("Messages that are stopped", has.openMessages),
    listed("Secrets that are deleted", has.variables),
    listed("MCP tokens that are deleted", has.mcpTokens),
    has.credential &&
      (listed("Its model credential stays, under another name, for", has.credentialUsers) ||
        "The model credential that has its name is deleted."),
    listed("Schedules that are deleted", has.jobs),
    counted("Tokens that are revoked", has.tokens),
    counted("Signed-in clients that are revoked", has.clients),
    listed("Tools that are no longer always allowed", has.allowedTools),
    listed("Channels that are left with no agent", has.channels),
    listed("Agents that no longer list it", has.listedBy),
    listed("Schedules that no longer deliver to it", has.deliveringJobs),
    has.getsNotices && "Notices no longer go to its channel.",
  ];
  return lines.filter((line) => line !== false);
}
