import { useEffect, useEffectEvent, useRef, useState } from "react";
import { readStored, writeStored } from "../../../ui/stored.ts";
import { type Attachment, keepFiles, readKeptFiles } from "./kept-files.ts";

const MAX_FILES = 20;
/** As base64, beside the longest text, this fits into one request. */
const MAX_MEGABYTES = 35;

/** `crypto.randomUUID` is missing from a page that a proxy serves without TLS. */
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A draft's files, which survive a reload. The name must stay the same while the component lives. */
export function useAttachments(draft: string) {
  // The list is stored apart from the files and at once, so it shows what to wait for, and what went missing.
  const listName = `${draft}/files`;
  const [awaited, setAwaited] = useState((): [key: string, name: string][] => JSON.parse(readStored(listName) || "[]"));
  const [attachments, show] = useState<Attachment[]>([]);
  const latest = useRef(attachments);
  const [problem, setProblem] = useState<Error>();

  function set(next: Attachment[]) {
    latest.current = next;
    show(next);
    writeStored(listName, next.length > 0 ? JSON.stringify(next.map(({ key, file }) => [key, file.name])) : "");
    keepFiles(draft, next);
  }

  const restore = useEffectEvent((kept: Attachment[]) => {
    const found = awaited.map(([key]) => kept.find((one) => one.key === key));
    const lost = awaited.filter((_, index) => !found[index]).map(([, name]) => name);
    set([...found.filter((one) => one !== undefined), ...latest.current]);
    setAwaited([]);
    if (lost.length > 0) setProblem(new Error(`This browser did not keep ${lost.join(", ")}. Attach again.`));
  });

  const isRestoring = awaited.length > 0;
  useEffect(() => {
    if (!isRestoring) return;
    let isWanted = true;
    readKeptFiles(draft).then((kept) => isWanted && restore(kept));
    return () => {
      isWanted = false;
    };
  }, [draft, isRestoring]);

  function attach(files: Iterable<File>) {
    const all = [...latest.current, ...Array.from(files, (file) => ({ key: randomId(), file }))];
    const fits =
      all.length <= MAX_FILES && all.reduce((sum, { file }) => sum + file.size, 0) <= MAX_MEGABYTES * 2 ** 20;
    if (fits) set(all);
    setProblem(
      fits
        ? undefined
        : new Error(`A message takes ${MAX_FILES} files and ${MAX_MEGABYTES} MB in all. Attach fewer or smaller ones.`),
    );
  }

  function detach(...gone: Attachment[]) {
    if (gone.length > 0) set(latest.current.filter((one) => !gone.includes(one)));
  }

  return { attachments, attach, detach, isRestoring, problem, clearProblem: () => setProblem(undefined) };
}
