/** Who wrote an inbound message, in words. The daemon writes `KIND:NAME` for any sender but the owner. */
export function senderOf(sender: string): { name: string; isAgent: boolean } {
  const [, kind, name] = /^(agent|callback|runner|telegram):(.+)/.exec(sender) ?? [];
  if (kind === "agent") return { name: `From ${name}`, isAgent: true };
  if (kind === "callback") return { name: `Back from ${name}`, isAgent: true };
  if (kind === "runner") return { name: `Schedule: ${name}`, isAgent: false };
  if (kind === "telegram") return { name: `${name} on Telegram`, isAgent: false };
  if (sender === "automation") return { name: "Automated", isAgent: false };
  if (sender === "background") return { name: "Background work", isAgent: false };
  return { name: sender === "operator" ? "You" : sender, isAgent: false };
}

/** The tag that tells Claude what a message is. Its sender's name already tells the reader. */
export const CALLBACK_TAG = /^\[callback\] /;
