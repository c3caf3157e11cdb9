import { useApi } from "../../api/hooks.ts";
import { useDefs } from "./queries.ts";
import { notesInWords } from "./reach-words.ts";

/** The agent that a first start makes, and a sentence on the notes that it is granted. */
export function useFirstAgent(): { name: string; notes: string } | undefined {
  const defs = useDefs().data?.defs ?? [];
  const noteId = (defs.find(({ name }) => name === "assistant") ?? defs[0])?.noteId ?? "";
  const spec = useApi("/api/agent-defs/{noteId}", { path: { noteId }, enabled: noteId !== "" }).data?.def.spec;
  return spec && { name: spec.name, notes: notesInWords({ ...spec, vault: { ...spec.vault, name: undefined } }) };
}
