import { FIRST_OWNER, isGroup } from "../../../../../src/core/audience.ts";
import type { Message } from "../../../../../src/core/message.ts";
import { useApi } from "../../../api/hooks.ts";
import { useMember, useSelf } from "../../../api/viewer.ts";
import { useBotTransport } from "../../agents/queries.ts";

export const YOU = "You";

/** Who wrote an inbound message, in words. The daemon writes `KIND:NAME` for any sender but a person who is signed in. */
export function useSender({
  sender,
  person,
  audience = "",
}: Pick<Message, "sender"> & Partial<Pick<Message, "person" | "audience">>): { name: string; isAgent: boolean } {
  const [, kind, name] = /^([\w-]+):(.+)/.exec(sender) ?? [];
  const self = useSelf();
  const member = useMember();
  const service = useBotTransport(kind)?.service ?? (member && kind?.replace(/^./, (first) => first.toUpperCase()));
  // A group stands for those in it who are no person here. They chose their own names, which may be anyone's.
  const groups = useApi("/api/people", { enabled: isGroup(audience), staleTime: 60_000 }).data?.groups;
  const isGuest = isGroup(audience) && !(groups && person && groups.every((group) => group.name !== person));
  const jobs = useApi("/api/jobs", { enabled: kind === "runner", staleTime: 60_000 }).data?.jobs;
  const jobName = jobs?.find(({ id }) => id === name)?.name;
  if (kind === "agent") return { name: `From ${name}`, isAgent: true };
  if (kind === "callback") return { name: `Back from ${name}`, isAgent: true };
  if (kind === "event") return { name: `Delivered to ${name}`, isAgent: false };
  if (kind === "runner") return { name: jobName ? `Schedule: ${jobName}` : "Schedule", isAgent: false };
  if (service && isGuest) return { name: `${name} on ${service}${groups ? " (guest)" : ""}`, isAgent: false };
  // Until they are renamed, the first owner has only their id for a name.
  if (service) return { name: `${person && person !== FIRST_OWNER ? person : name} on ${service}`, isAgent: false };
  if (sender === "automation") return { name: "Automated", isAgent: false };
  if (sender === "terminal") return { name: "In a terminal", isAgent: false };
  if (sender === "background") return { name: "Background work", isAgent: false };
  if (sender !== "operator" && sender !== person) return { name: sender, isAgent: false };
  return { name: !person || !self || person === self.name ? YOU : person, isAgent: false };
}

/** The tag that tells Claude what a message is. Its sender's name already tells the reader. */
export const CALLBACK_TAG = /^\[callback\] /;

/** What Tandem puts around data from outside, in a message from a webhook, a watched folder or a job's command. */
const UNTRUSTED = /\n\nUntrusted data follows\.[^\n]*\n\n(`{3,})\n(.*)\n\1\n\nThe untrusted data ends here\.[^\n]*$/s;

/** A message's own words, and the data that follows them. */
export function splitUntrusted({ text, sender }: Pick<Message, "text" | "sender">): { text: string; data?: string } {
  const found = /^(event|runner):/.test(sender) ? UNTRUSTED.exec(text) : null;
  return found ? { text: text.slice(0, found.index), data: found[2] } : { text };
}
