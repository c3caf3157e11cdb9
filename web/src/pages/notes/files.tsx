import { Download, Paperclip } from "lucide-react";
import { useEffect, useEffectEvent, useRef } from "react";
import { api, apiUrl, uploadFile } from "../../api/client.ts";
import { useAction } from "../../api/hooks.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { useFileDrop } from "../../ui/file-drop.ts";
import { FilePicker } from "../../ui/file-picker.tsx";
import { formatBytes } from "../../ui/format.tsx";
import { Item, Items } from "../../ui/items.tsx";
import { Card } from "../../ui/page.tsx";
import { Failure } from "../../ui/status.tsx";
import { type NoteLinks, type ShownNote, useVault } from "./vault.ts";

export type NoteFile = NoteLinks["files"][number];

const ATTACHMENTS = "/vault/{vault}/api/notes/{ref}/attachments";

/** The vault sends every file as a download. In an `img` that still shows, and an SVG's scripts do not run. */
export const fileUrl = (vault: string, { path }: NoteFile) =>
  apiUrl("/vault/{vault}/api/storage/{path}", { path: { vault, path } });

export const isImage = ({ mimeType }: NoteFile) => /^image\/(png|jpeg|gif|webp|avif|bmp|svg\+xml)\b/.test(mimeType);

export const attach = (vault: string, ref: string, path: string) =>
  api("POST", ATTACHMENTS, { path: { vault, ref }, body: { path } });

/** Stores a file under a name that a wiki link can hold, and that is none of those `taken`. */
export async function upload(vault: string, file: File, taken: string[]) {
  const [, stem = "", extension = ""] = /^(.*?)(\.\w+)?$/s.exec(file.name.replace(/[[\]|#^/\\"]/g, "-").trim()) ?? [];
  const isTaken = (name: string) => taken.some((one) => one.toLowerCase() === name.toLowerCase());
  let name = stem + extension;
  for (let count = 2; isTaken(name); count++) name = `${stem} ${count}${extension}`;
  const { path, link } = await uploadFile("/vault/{vault}/api/storage/upload", { path: { vault } }, file, name);
  return { path, name, link };
}

/** Takes files that are picked, or dropped or pasted anywhere on the page. */
export function AddFiles({ onFiles, busy }: { onFiles(files: File[]): void; busy: boolean }) {
  const picker = useRef<HTMLInputElement>(null);
  const isOver = useFileDrop((files) => onFiles([...files]));
  const onPaste = useEffectEvent((event: ClipboardEvent) => {
    const { files = [], types = [] } = event.clipboardData ?? {};
    // An office program puts a picture of the text beside the text.
    if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    onFiles([...files]);
  });
  useEffect(() => {
    const listening = new AbortController();
    window.addEventListener("paste", (event) => onPaste(event), { signal: listening.signal });
    return () => listening.abort();
  }, []);
  return (
    <>
      <Button variant={isOver ? "primary" : undefined} busy={busy} onClick={() => picker.current?.click()}>
        <Paperclip /> {busy ? "Uploading…" : isOver ? "Drop to add" : "Add files"}
      </Button>
      <FilePicker ref={picker} onFiles={onFiles} />
    </>
  );
}

export function FilesCard({ note: { id, access }, links }: { note: ShownNote; links: NoteLinks }) {
  const { vault } = useVault();
  const { files } = links;
  const add = useAction(async (added: File[]) => {
    const taken = files.map(({ name }) => name);
    for (const file of added) {
      const { path, name } = await upload(vault, file, taken);
      await attach(vault, id, path);
      taken.push(name);
    }
  });
  if (files.length === 0 && !access?.canChange) return null;
  const isInText = ({ path }: NoteFile) => links.links.some(({ file }) => file?.path === path);
  return (
    <Card title="Files" actions={access?.canChange && <AddFiles onFiles={add.mutate} busy={add.isPending} />}>
      <Failure error={add.error} />
      <Items>
        {files.map((file) => (
          <Item
            key={file.path}
            title={
              <>
                <a download className="file-name" href={fileUrl(vault, file)}>
                  <Download /> {file.name}
                </a>
                {file.size !== undefined && <span className="soft small">{formatBytes(file.size)}</span>}
              </>
            }
            actions={
              access?.canDelete && (
                <ConfirmButton
                  small
                  aria-label={`Remove ${file.name}`}
                  title={`Remove ${file.name}?`}
                  detail="An upload that no other note has goes to the trash. A file of a folder stays where it is."
                  confirm="Remove"
                  action={() => api("DELETE", ATTACHMENTS, { path: { vault, ref: id }, query: { path: file.path } })}
                >
                  Remove
                </ConfirmButton>
              )
            }
          >
            {isImage(file) && !isInText(file) && (
              <img className="note-image" loading="lazy" src={fileUrl(vault, file)} alt={file.name} />
            )}
          </Item>
        ))}
      </Items>
    </Card>
  );
}
