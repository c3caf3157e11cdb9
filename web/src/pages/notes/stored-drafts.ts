import { useEffect, useEffectEvent, useReducer, useState } from "react";
import { usePrivateName } from "../../api/viewer.ts";
import { keyOf, readStored, storedNames, writeStored } from "../../ui/stored.ts";
import { type Draft, draftOf, isUntouched } from "./draft.ts";
import { EMBEDDED } from "./vault.ts";

export type Drafts = ReturnType<typeof useDrafts>;

/**
 * The drafts of one note, which outlast a reload and a closed tab. Each is stored under a name of its own, and a tab
 * remembers which is its own, so that no tab writes over another's.
 */
export function useDrafts(vault: string, id: string) {
  const prefix = usePrivateName(`note-draft:${vault === EMBEDDED ? id : `${vault}:${id}`}`);
  const newName = () => `${prefix}\n${Math.random().toString(36).slice(2)}`;
  const [own, setOwn] = useState(() => {
    const name = readStored(prefix, "sessionStorage");
    const draft = read(name);
    return { name: draft ? name : newName(), draft };
  });
  const [, redraw] = useReducer((count: number) => count + 1, 0);

  function keep(name: string, draft: Draft | undefined) {
    writeStored(name, draft && !isUntouched(draft) ? JSON.stringify(draft) : "");
    writeStored(prefix, draft ? name : "", "sessionStorage");
    setOwn({ name: draft ? name : newName(), draft });
  }

  // A duplicated tab shares the name, as does one that has picked this draft up. The first change there parts the two.
  const onStorage = useEffectEvent(({ key }: StorageEvent) => {
    if (own.draft && key === keyOf(own.name)) keep(newName(), own.draft);
    else redraw();
  });
  useEffect(() => {
    const listening = new AbortController();
    window.addEventListener("storage", (event) => onStorage(event), { signal: listening.signal });
    return () => listening.abort();
  }, []);

  const others = storedNames()
    .filter((name) => name !== own.name && `${name}\n`.startsWith(`${prefix}\n`))
    .flatMap((name) => {
      const draft = read(name);
      if (!draft || isUntouched(draft)) return [];
      function discard() {
        writeStored(name, "");
        redraw();
      }
      return { name, draft, discard, pickUp: () => keep(name, draft) };
    });
  return { draft: own.draft, setDraft: (draft?: Draft) => keep(own.name, draft), others };
}

/** A draft from an earlier version of the app lacks some fields. */
function read(name: string): Draft | undefined {
  const json = name && readStored(name);
  const stored: Partial<Draft> | undefined = json ? JSON.parse(json) : undefined;
  return stored && { ...draftOf(stored.base), ...stored };
}
