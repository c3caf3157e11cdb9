import { Download } from "lucide-react";
import { useState } from "react";
import type { Message } from "../../../../../src/core/message.ts";
import { apiUrl } from "../../../api/client.ts";
import { formatBytes } from "../../../ui/format.tsx";

/** These hold pixels alone. SVG can hold a script. */
const SHOWN = /^image\/(png|jpeg|gif|webp)$/;

export function Files({ files }: Pick<Message, "files">) {
  if (!files) return null;
  return (
    <ul className="files row plain-list">
      {files.map((file) => (
        <FileItem key={file.id} {...file} />
      ))}
    </ul>
  );
}

function FileItem({ id, name, mimeType, size }: NonNullable<Message["files"]>[number]) {
  const address = apiUrl("/api/files/{id}", { path: { id } });
  // Whatever does not decode is a file like any other.
  const [isBroken, setBroken] = useState(false);
  return (
    <li>
      {mimeType.startsWith("audio/") && (
        // biome-ignore lint/a11y/useMediaCaption: A voice note's words are in its message.
        <audio controls preload="none" src={address} aria-label={name} />
      )}
      <a href={address} download={name}>
        {SHOWN.test(mimeType) && !isBroken && (
          <img src={address} alt="" loading="lazy" onError={() => setBroken(true)} />
        )}
        <span className="file">
          <Download />
          <span className="one-line">{name}</span> <span className="soft">{formatBytes(size)}</span>
        </span>
      </a>
    </li>
  );
}
