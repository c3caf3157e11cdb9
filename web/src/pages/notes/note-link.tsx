import { Link } from "@tanstack/react-router";
import type { LocalLink } from "../../ui/markdown.tsx";
import { fileUrl, isImage } from "./files.tsx";
import { type NoteLinks, useVault } from "./vault.ts";

/** Obsidian's label for an image's size, as in `![[roof.png|300]]`. */
const SIZE = /(?:^|\|)(\d{1,4})(?:x\d+)?$/;

/** A link in a note, as what it leads to. Until `links` have come, it is its label. */
export function NoteLink({ target, heading, label, text, isEmbed, links }: LocalLink & { links?: NoteLinks }) {
  const { vault, canWrite, here } = useVault();
  if (target === "") {
    return (
      <Link to="." search hash={heading}>
        {label}
      </Link>
    );
  }
  if (!links) return label;
  const { note, file, missing } = links.links.find(({ link }) => link === target) ?? {};
  if (note) {
    return (
      <Link to="/notes/$id" params={{ id: note.id }} search={here} hash={heading} title={note.path}>
        {label}
      </Link>
    );
  }
  if (file && isEmbed && isImage(file)) {
    const alt = text.replace(SIZE, "") || file.name;
    return (
      <img className="note-image" loading="lazy" src={fileUrl(vault, file)} alt={alt} width={SIZE.exec(text)?.[1]} />
    );
  }
  if (file) {
    return (
      <a download href={fileUrl(vault, file)}>
        {label}
      </a>
    );
  }
  const isMissing = <span className="visually-hidden"> (missing)</span>;
  return missing && canWrite ? (
    <Link className="missing" to="/notes" search={{ ...here, write: "new", path: missing }} title={`Create ${missing}`}>
      {label}
      {isMissing}
    </Link>
  ) : (
    <span className="missing" title={`${target} is not among your notes and files`}>
      {label}
      {isMissing}
    </span>
  );
}
