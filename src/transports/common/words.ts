import type { FileContent } from "../../core/message.ts";
import type { Outgoing } from "../../core/ports/channel.ts";
import { asCode } from "../../core/text.ts";

export const REPEAT = "(Sent again after an interruption. You may already have it.)";
export const UNFINISHED = "*(Unfinished: the turn ended here.)*";

export const markdownOf = ({ text, isPartial }: Outgoing) => (isPartial ? `${text}\n\n${UNFINISHED}` : text);

export const unsentFile = ({ name }: FileContent, why: string) =>
  `The file ${asCode(name)} could not be sent: ${why}. It is in the web chat.`;

/** A message's `meta`, without what is absent. */
export function metaFrom(values: Record<string, string | number | undefined>): Record<string, string> {
  return Object.fromEntries(Object.entries(values).flatMap(([key, value]) => (value ? [[key, String(value)]] : [])));
}
