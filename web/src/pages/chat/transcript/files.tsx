import { Download } from "lucide-react";
import type { Message } from "../../../../../src/core/message.ts";
import { apiUrl } from "../../../api/client.ts";
import { formatBytes } from "../../../ui/format.tsx";

/** These hold pixels alone. SVG can hold a script. */
const PREVIEWED = /^image\/(png|jpeg|gif|webp)$/;

export function Files({ files }: Pick<Message, "files">) {
  if (!files) return null;
  return (
    <ul className="files row plain-list">
      {files.map(({ id, name, mimeType, size }) => {
        const address = apiUrl("/api/files/{id}", { path: { id } });
        return (
          <li key={id}>
            {mimeType.startsWith("audio/") && (
              // biome-ignore lint/a11y/useMediaCaption: A voice note's words are in its message.
              <audio controls preload="none" src={address} aria-label={name} />
            )}
            <a href={address} download={name}>
              {PREVIEWED.test(mimeType) && <img src={address} alt="" loading="lazy" />}
              <span className="file">
                <Download />
                <span className="one-line">{name}</span> <span className="soft">{formatBytes(size)}</span>
              </span>
            </a>
          </li>
        );
      })}
    </ul>
  );
}
