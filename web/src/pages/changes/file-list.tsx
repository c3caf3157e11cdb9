import { ChevronRight, MessageSquare } from "lucide-react";
import { memo, useState } from "react";
import type { ChangedFile } from "../../../../src/core/ports/changes.ts";
import { Button } from "../../ui/button.tsx";
import { plural } from "../../ui/format.tsx";
import { Badge, Loaded, type Tone } from "../../ui/status.tsx";
import { type Comment, isWritten } from "./comments.ts";
import { type Commenting, FileDiff } from "./file-diff.tsx";
import { LineCounts } from "./line-counts.tsx";
import { type Scope, useChangedFile } from "./queries.ts";
import { Path } from "./verbatim.tsx";

const FILES_AT_ONCE = 100;
/** Past these, files begin closed. */
const OPEN = { files: 20, linesOfOne: 300, lines: 1000 };
const NONE: Comment[] = [];

const STATUSES: Record<ChangedFile["status"], [string, Tone]> = {
  added: ["Added", "good"],
  modified: ["Modified", "plain"],
  deleted: ["Deleted", "bad"],
  renamed: ["Renamed", "info"],
};
const KINDS = { executable: "Executable", link: "Link", submodule: "Submodule" };

export function FileList({ scope, files, comments, update }: { scope: Scope; files: ChangedFile[] } & Commenting) {
  const [limit, setLimit] = useState(FILES_AT_ONCE);
  const byPath = Map.groupBy(comments, ({ path }) => path);
  const open = openAtFirst(files);
  return (
    <div className="changed-files">
      {files.slice(0, limit).map((file) => (
        <File
          key={file.path}
          {...{ scope, file, update }}
          comments={byPath.get(file.path) ?? NONE}
          startsOpen={open.has(file) || byPath.has(file.path)}
        />
      ))}
      {files.length > limit && (
        <Button onClick={() => setLimit(limit + FILES_AT_ONCE)}>
          Show more of the other {plural(files.length - limit, "file")}
        </Button>
      )}
    </div>
  );
}

function openAtFirst(files: ChangedFile[]): Set<ChangedFile> {
  const open = new Set<ChangedFile>();
  let room = files.length > OPEN.files ? 0 : OPEN.lines;
  for (const file of files) {
    const lines = file.added + file.removed;
    if (!file.diff || file.status === "deleted" || lines > Math.min(room, OPEN.linesOfOne)) continue;
    open.add(file);
    room -= lines;
  }
  return open;
}

type FileProps = { scope: Scope; file: ChangedFile } & Commenting;

const File = memo(function File({ startsOpen, ...props }: FileProps & { startsOpen: boolean }) {
  const { path, oldPath, status, kind, oldKind, binary } = props.file;
  const [isOpen, setOpen] = useState(startsOpen);
  const [word, tone] = STATUSES[status];
  const { length: written } = props.comments.filter(isWritten);
  return (
    <div className="changed-file">
      <h2>
        <button type="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <ChevronRight />
          <span className="row">
            <Path path={path} /> <Badge tone={tone}>{word}</Badge> {kind && <Badge tone="warn">{KINDS[kind]}</Badge>}{" "}
            {oldKind && oldKind !== kind && <Badge>Was {oldKind === "executable" ? oldKind : `a ${oldKind}`}</Badge>}{" "}
            {status !== "added" && kind && !oldKind && <Badge>Was a plain file</Badge>}{" "}
            {binary && <Badge>Binary</Badge>}{" "}
            {oldPath && (
              <span className="soft">
                from <Path path={oldPath} />
              </span>
            )}
          </span>
          {written > 0 && <MessageSquare aria-label={plural(written, "comment")} />}
          <LineCounts files={[props.file]} />
        </button>
      </h2>
      {isOpen && <Contents {...props} />}
    </div>
  );
});

function Contents({ scope, file, ...commenting }: FileProps) {
  const { path, diff, binary, kind, oldKind, added, removed } = file;
  if (diff) return <FileDiff {...{ path, diff }} {...commenting} />;
  if (binary) return <p className="diff-remark">A binary file, or one of over 2 MB, has no lines to show.</p>;
  if (kind === "submodule" || oldKind === "submodule")
    return <p className="diff-remark">This names a commit of another repository, whose files are not shown.</p>;
  if (added + removed === 0) return <p className="diff-remark">No line has changed.</p>;
  return <FetchedDiff {...{ scope, path }} {...commenting} />;
}

function FetchedDiff({ scope, path, ...commenting }: { scope: Scope; path: string } & Commenting) {
  return (
    <Loaded query={useChangedFile(scope, path)}>
      {({ files: [file] }) =>
        file?.diff ? (
          <FileDiff path={path} diff={file.diff} {...commenting} />
        ) : (
          <p className="diff-remark">
            {file ? "Only an owner sees the lines of a file in their folders." : "This file has no changes any more."}
          </p>
        )
      }
    </Loaded>
  );
}
