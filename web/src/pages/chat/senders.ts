import { useBotTransport } from "../agents/queries.ts";

/** Who wrote an inbound message, in words. The daemon writes `KIND:NAME` for any sender but the owner. */
export function useSender(sender: string): { name: string; isAgent: boolean } {
  const [, kind, name] = /^([\w-]+):(.+)/.exec(sender) ?? [];
  const transport = useBotTransport(kind);
  if (kind === "agent") return { name: `From ${name}`, isAgent: true };
  if (kind === "callback") return { name: `Back from ${name}`, isAgent: true };
  if (kind === "runner") return { name: `Schedule: ${name}`, isAgent: false };
  if (transport) return { name: `${name} on ${transport.service}`, isAgent: false };
  if (sender === "automation") return { name: "Automated", isAgent: false };
  if (sender === "background") return { name: "Background work", isAgent: false };
  return { name: sender === "operator" ? "You" : sender, isAgent: false };
}

/** The tag that tells Claude what a message is. Its sender's name already tells the reader. */
export const CALLBACK_TAG = /^\[callback\] /;
