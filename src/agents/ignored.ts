import { textField } from "../core/notes.ts";
import { oneLine } from "../core/text.ts";

/** The fields of Parachute Agent that Tandem lacks, each with what to do instead. */
const INSTEAD = new Map([
  ["wants", 'Grant that with `tandem secret set`, "otherMcps" or "vault".'],
  ["uses", "It granted nothing before either."],
  ["roles", "Copy those notes' text into the prompt."],
  ["loadout", "Copy those notes' text into the prompt, or have the agent read them."],
]);

export const isIgnored = (key: string) => INSTEAD.has(key);

/** What a definition says that has no effect here. A blank field says nothing. */
export function ignoredIn(metadata: Record<string, unknown>): string[] {
  return [...INSTEAD].flatMap(([key, instead]) => {
    const entries = entriesOf(metadata, key);
    return entries.length > 0 ? `"${key}" is ignored: ${oneLine(entries.join(", "), 300)}. ${instead}` : [];
  });
}

/** A list as an array, as JSON text, or as text with commas. */
export function entriesOf(metadata: Record<string, unknown>, key: string): string[] {
  const value = metadata[key];
  const text = Array.isArray(value) ? value.join(",") : (textField(metadata, key) ?? "");
  const separator = key === "wants" ? /[\s,]/ : /,/;
  return text.split(separator).flatMap((entry) => entry.replace(/^[\s["]+|[\s\]"]+$/g, "") || []);
}
