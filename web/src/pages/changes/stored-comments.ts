import { useCallback, useEffect, useRef, useState } from "react";
import { usePrivateName } from "../../api/viewer.ts";
import { keyOf, readStored, writeStored } from "../../ui/stored.ts";
import type { Comment } from "./comments.ts";

export type UpdateComments = (change: (comments: Comment[]) => Comment[]) => void;

export type StoredComments = ReturnType<typeof useComments>;

const read = (name: string): Comment[] => JSON.parse(readStored(name) || "[]");

/** A thread's unsent comments. They survive a reload, and all tabs have the same. */
export function useComments(threadId: string) {
  const name = usePrivateName(`comments/${threadId}`);
  const [comments, setComments] = useState(() => read(name));
  const latest = useRef(comments);

  const update = useCallback<UpdateComments>(
    (change) => {
      latest.current = change(latest.current);
      writeStored(name, latest.current.length > 0 ? JSON.stringify(latest.current) : "");
      setComments(latest.current);
    },
    [name],
  );

  useEffect(() => {
    function follow({ key }: StorageEvent) {
      if (key !== keyOf(name)) return;
      latest.current = read(name);
      setComments(latest.current);
    }
    addEventListener("storage", follow);
    return () => removeEventListener("storage", follow);
  }, [name]);

  return { name, comments, update };
}
