import { Trash2 } from "lucide-react";
import { IconButton } from "../../ui/button.tsx";
import { type Comment, placeOf } from "./comments.ts";
import type { UpdateComments } from "./stored-comments.ts";

interface CommentBoxProps {
  comment: Comment;
  update: UpdateComments;
  /** Called for Escape, and before the comment is removed. */
  onLeave?(): void;
}

/** A comment, which is stored as it is typed. */
export function CommentBox({ comment, update, onLeave }: CommentBoxProps) {
  const { id, text } = comment;

  function remove() {
    onLeave?.();
    update((all) => all.filter((one) => one.id !== id));
  }

  return (
    <div className="comment">
      <textarea
        aria-label={`Comment on ${placeOf(comment)}`}
        placeholder="What should change here?"
        value={text}
        onChange={({ target }) =>
          update((all) => all.map((one) => (one.id === id ? { ...one, text: target.value } : one)))
        }
        onKeyDown={({ key }) => key === "Escape" && (text === "" ? remove() : onLeave?.())}
      />
      <IconButton label={`Remove the comment on ${placeOf(comment)}`} onClick={remove}>
        <Trash2 />
      </IconButton>
    </div>
  );
}
