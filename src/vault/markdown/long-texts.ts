import { linkFacets } from "../../core/link-spans.ts";
import { callsOf, type WorkerCall } from "../../core/worker-calls.ts";
import { diffOf } from "./diff.ts";
import { distinctLinks, replaceLinks, tagsInText, targetsOf } from "./links.ts";
import { readNoteText, writeNoteText } from "./note-text.ts";

/** Reading Markdown takes up to 150 ms a megabyte, and starting a thread about 50 ms. */
const LONG_LENGTH = 2 ** 18;

/** All that goes through the whole text of a note. */
export const READERS = {
  diffOf,
  distinctLinks,
  linkFacets,
  readNoteText,
  replaceLinks,
  tagsInText,
  targetsOf,
  writeNoteText,
};

const inWorker = callsOf<typeof READERS>("markdown-worker");
const here = (async (name, ...args) => Reflect.apply(READERS[name], undefined, args)) as typeof inWorker;

/** Calls one of `READERS` for a text: in a thread of its own, if the text is long enough to stall the daemon. */
export const forText = ({ length }: { length: number }): WorkerCall<typeof READERS> =>
  length > LONG_LENGTH ? inWorker : here;
