import { ApiError, api } from "../../../api/client.ts";
import { readStored, storedNames, writeStored } from "../../../ui/stored.ts";
import { randomId } from "../composer/attachments.ts";
import { type Attachment, encode, keepFiles, readKeptFiles } from "../composer/kept-files.ts";

const RETRY_MS = 3000;
/** These say nothing against the message itself. */
const RETRYABLE: ApiError["code"][] = ["unreachable", "unauthorized", "database_unavailable", "not_running"];

interface Written {
  channel: string;
  /** The page on which it was written: a thread's id, `new`, or nothing for the channel's own. */
  page?: string;
  text: string;
  threadId?: string;
  newThread?: boolean;
  /** Set if it opens a thread. Those that were written in one visit to a page have the same value, and share that thread. */
  opens?: string;
  /** The last message that the page showed. */
  after?: string;
}

export interface Unsent extends Written {
  id: string;
  at: number;
  fileKeys: string[];
  refusal?: string;
}

interface State {
  unsent: Unsent[];
  sending?: string;
  isWaiting: boolean;
}

export type Outbox = ReturnType<typeof createOutbox>;

/**
 * The messages that the daemon does not have yet. Each is kept in the browser, and sent under one id until it is taken,
 * so it is one message however often, and from however many tabs, it goes.
 */
export function createOutbox(prefix: string, writer: string, onSent: () => void) {
  const nameOf = (id: string) => `${prefix}/${id}`;
  const read = (): Unsent[] =>
    storedNames().flatMap((name) => (name.startsWith(nameOf("")) ? JSON.parse(readStored(name)) : []));
  const inOrder = (unsent: Unsent[]) => unsent.toSorted((one, other) => one.at - other.at);
  let state: State = { unsent: inOrder(read()), isWaiting: false };
  const listeners = new Set<() => void>();
  /** Of the messages that were written since the page was loaded. The browser may have refused to keep them. */
  const written = new Map<string, { files: Attachment[]; onTaken(threadId: string): void }>();
  /** It may have arrived after all, so it keeps its id if it is sent again as it was. */
  let takenBack: { message: Unsent; files: File[] } | undefined;
  let isRunning = false;
  let retry: number | undefined;

  function update(changes: Partial<State>): void {
    state = { ...state, ...changes };
    for (const listener of listeners) listener();
  }

  function put(message: Unsent): void {
    writeStored(nameOf(message.id), JSON.stringify(message));
    update({ unsent: inOrder([...state.unsent.filter(({ id }) => id !== message.id), message]) });
  }

  function remove({ id, fileKeys }: Unsent): void {
    writeStored(nameOf(id), "");
    if (fileKeys.length > 0) keepFiles(nameOf(id), []);
    written.delete(id);
    update({ unsent: state.unsent.filter((one) => one.id !== id) });
  }

  async function filesOf({ id, fileKeys }: Unsent): Promise<Attachment[]> {
    const kept = written.get(id)?.files ?? (fileKeys.length > 0 ? await readKeptFiles(nameOf(id)) : []);
    return fileKeys.flatMap((key) => kept.filter((one) => one.key === key));
  }

  async function send(message: Unsent): Promise<undefined> {
    const { id, channel, text, threadId, newThread } = message;
    const attachments = await filesOf(message);
    if (attachments.length < message.fileKeys.length)
      throw new Error("This browser did not keep its files. Attach them again.");
    const files = await Promise.all(attachments.map(({ file }) => encode(file)));
    const waitedMs = Date.now() - message.at;
    const ageMs = waitedMs > 1000 ? waitedMs : undefined;
    const sent = await api("POST", "/api/channels/{channel}/send", {
      path: { channel },
      body: { id, text, threadId, newThread, files, ageMs, writer },
    });
    // What was written right after it belongs in the thread that it has opened.
    for (const next of state.unsent)
      if (message.opens && next.opens === message.opens && next.id !== id)
        put({ ...next, opens: undefined, newThread: undefined, threadId: sent.threadId, page: sent.threadId });
    written.get(id)?.onTaken(sent.threadId);
    remove(message);
    onSent();
  }

  async function flush(): Promise<void> {
    const message = state.unsent.find(({ refusal }) => !refusal);
    if (!isRunning || state.sending || !message) return;
    clearTimeout(retry);
    update({ sending: message.id });
    const error = await send(message).catch((error: Error) => error);
    const isWaiting = error instanceof ApiError && RETRYABLE.includes(error.code);
    if (error && !isWaiting && state.unsent.some(({ id }) => id === message.id))
      put({ ...message, refusal: error.message });
    update({ sending: undefined, isWaiting });
    if (isWaiting) retry = window.setTimeout(flush, RETRY_MS);
    else await flush();
  }

  /** Another tab has sent a message, or taken it back. */
  function onStorage({ key, newValue }: StorageEvent): void {
    const gone = newValue === null && state.unsent.find(({ id }) => key?.endsWith(nameOf(id)));
    if (gone) update({ unsent: state.unsent.filter((one) => one !== gone) });
  }

  return {
    state: () => state,
    subscribe(listener: () => void) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },

    /** Sends until the function that it gives is called. */
    run() {
      const running = new AbortController();
      addEventListener("online", flush, { signal: running.signal });
      addEventListener("storage", onStorage, { signal: running.signal });
      isRunning = true;
      flush();
      return () => {
        isRunning = false;
        running.abort();
      };
    },

    add(message: Written, files: Attachment[], onTaken: (threadId: string) => void): void {
      const { message: old, files: oldFiles = [] } = takenBack ?? {};
      const isSame =
        (["channel", "page", "text"] as const).every((key) => old?.[key] === message[key]) &&
        files.length === oldFiles.length &&
        files.every(({ file }) => oldFiles.includes(file));
      const id = old && isSame ? old.id : randomId();
      takenBack = undefined;
      written.set(id, { files, onTaken });
      if (files.length > 0) keepFiles(nameOf(id), files);
      const at = Math.max(Date.now(), (state.unsent.at(-1)?.at ?? 0) + 1);
      put({ ...message, id, at, fileKeys: files.map(({ key }) => key) });
      flush();
    },

    /** Gives its files. */
    async takeBack(message: Unsent): Promise<File[]> {
      const files = (await filesOf(message)).map(({ file }) => file);
      remove(message);
      takenBack = { message, files };
      return files;
    },
  };
}
