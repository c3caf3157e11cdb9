import { keyOf } from "../../../ui/stored.ts";

// Files are too large for the storage that holds a draft's text, so they go into IndexedDB.

const STORE = "files";

export interface Attachment {
  key: string;
  file: File;
}

const answerOf = <Answer>(request: IDBRequest<Answer>) =>
  new Promise<Answer>((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function withStore<Answer>(use: (store: IDBObjectStore) => Promise<Answer>): Promise<Answer> {
  const opening = indexedDB.open(keyOf("drafts"));
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
  const database = await answerOf(opening);
  const store = database.transaction(STORE, "readwrite").objectStore(STORE);
  // Closing waits for the transaction.
  database.close();
  return use(store);
}

/** An array sorts after every string. */
const rangeOf = (draft: string) => IDBKeyRange.bound([draft], [draft, []]);

/** Gives none if the browser refuses storage. */
export function readKeptFiles(draft: string): Promise<Attachment[]> {
  return withStore((store) => answerOf<Attachment[]>(store.getAll(rangeOf(draft)))).catch(() => []);
}

/** Makes these the draft's files, and copies only the new ones. If the browser refuses, they last until a reload. */
export function keepFiles(draft: string, attachments: Attachment[]): Promise<void> {
  return withStore(async (store) => {
    const kept = (await answerOf<Attachment[]>(store.getAll(rangeOf(draft)))).map(({ key }) => key);
    for (const key of kept) if (!attachments.some((one) => one.key === key)) store.delete([draft, key]);
    for (const one of attachments) if (!kept.includes(one.key)) store.put(one, [draft, one.key]);
  }).catch(() => {});
}

/** A file as a request carries it. */
export function encode(file: File): Promise<{ name: string; mimeType?: string; base64: string }> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => {
      const url = String(reader.result);
      resolve({ name: file.name, mimeType: file.type || undefined, base64: url.split(",")[1] ?? "" });
    };
    reader.onerror = () =>
      reject(new Error(`${file.name} cannot be read. It may be a folder, or have moved. Remove it.`));
    reader.readAsDataURL(file);
  });
}
