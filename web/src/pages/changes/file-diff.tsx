import { type KeyboardEvent, memo, useMemo, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { Button } from "../../ui/button.tsx";
import { Line } from "../../ui/diff.tsx";
import { type DiffLine, readDiff } from "../../ui/diff-lines.ts";
import { spelledOut, spelledOutLine } from "../../ui/unseen.ts";
import { randomId } from "../chat/composer/attachments.ts";
import { CommentBox } from "./comment-box.tsx";
import { type Comment, isWritten, lineOf, targetOf } from "./comments.ts";
import type { UpdateComments } from "./stored-comments.ts";
import { Verbatim } from "./verbatim.tsx";

const LINES_AT_ONCE = 1000;
const MAX_INDENT = 12;
const NAMES = { "+": "Added line", "-": "Removed line", " ": "Line" };
const STEPS: Record<string, number> = { ArrowUp: -1, ArrowDown: 1, Home: -Infinity, End: Infinity };

export interface Commenting {
  /** Those on this file. */
  comments: Comment[];
  /** Absent for someone who cannot write in the thread. */
  update?: UpdateComments;
}

/** A file's lines, each of which opens a comment. Tab stops at one of them, and the arrow keys go to the others. */
export function FileDiff({ path, diff, comments, update }: { path: string; diff: string } & Commenting) {
  const lines = useMemo(() => readDiff(diff).hunks.flat(), [diff]);
  const [limit, setLimit] = useState(LINES_AT_ONCE);
  const [tabStop, setTabStop] = useState(0);
  const commentOn = new Map(comments.map((comment) => [lineOf(comment, lines), comment]));
  const digits = String(lines.at(-1)?.number).length;
  return (
    <>
      <fieldset
        className="diff code"
        style={{ ["--digits" as string]: digits }}
        aria-label={`Lines of ${spelledOutLine(path)}`}
        onKeyDown={moveFocus}
      >
        {lines.slice(0, limit).map((line, at) => (
          <Row
            key={at}
            {...{ path, line, at, update, setTabStop }}
            comment={commentOn.get(line)}
            isTabStop={at === Math.min(tabStop, lines.length - 1)}
          />
        ))}
      </fieldset>
      {lines.length > limit && (
        <Button variant="quiet" onClick={() => setLimit(limit + LINES_AT_ONCE)}>
          Show more of the other {(lines.length - limit).toLocaleString()} lines
        </Button>
      )}
    </>
  );
}

/** In characters. What wraps stays under its line's start, as far as a phone has room for that. */
const indentOf = (text: string) => Math.min(/^[ \t]*/.exec(text)?.[0].replaceAll("\t", "  ").length ?? 0, MAX_INDENT);

function moveFocus(event: KeyboardEvent<HTMLElement>) {
  const step = STEPS[event.key];
  if (step === undefined) return;
  const rows = [...event.currentTarget.querySelectorAll<HTMLElement>(".numbered")];
  const at = rows.indexOf(event.target as HTMLElement);
  if (at < 0) return;
  event.preventDefault();
  rows[Math.max(0, Math.min(at + step, rows.length - 1))]?.focus();
}

interface RowProps {
  path: string;
  line: DiffLine;
  at: number;
  comment?: Comment;
  update?: UpdateComments;
  isTabStop: boolean;
  setTabStop(at: number): void;
}

const Row = memo(function Row({ path, line, at, comment, update, isTabStop, setTabStop }: RowProps) {
  const { sign, number, text, heading, lacksLineEnd } = line;
  const button = useRef<HTMLButtonElement>(null);

  function openComment() {
    const isSelecting =
      getSelection()?.isCollapsed === false && button.current && getSelection()?.containsNode(button.current, true);
    if (!update || isSelecting) return;
    const fresh = { ...targetOf(path, line), id: randomId(), text: "" };
    // A phone brings up its keyboard only for a field that gets the focus during the tap.
    if (!comment) flushSync(() => update((all) => [...all.filter(isWritten), fresh]));
    button.current?.nextElementSibling?.querySelector("textarea")?.focus();
  }

  return (
    <>
      {heading !== undefined && (at > 0 || number > 1) && (
        <p className="hunk-heading one-line">
          <Verbatim text={heading} />
        </p>
      )}
      <button
        ref={button}
        type="button"
        className="numbered"
        data-number={number}
        style={{ ["--indent" as string]: indentOf(text) }}
        aria-label={`${NAMES[sign]} ${number}: ${spelledOut(text)}`}
        aria-disabled={!update || undefined}
        tabIndex={isTabStop ? 0 : -1}
        onFocus={() => setTabStop(at)}
        onClick={openComment}
      >
        <Line line={line} Text={Verbatim} />
      </button>
      {comment && update && <CommentBox {...{ comment, update }} onLeave={() => button.current?.focus()} />}
      {lacksLineEnd && <p className="diff-remark">No line end after this line</p>}
    </>
  );
});
