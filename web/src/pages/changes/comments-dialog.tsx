import type { Thread } from "../../../../src/core/message.ts";
import { Field } from "../../ui/field.tsx";
import { FormDialog } from "../../ui/form.tsx";
import { useStored } from "../../ui/stored.ts";
import { CommentBox } from "./comment-box.tsx";
import { asMessage, inReadingOrder, isWritten, placeOf } from "./comments.ts";
import { useSendAndLeave } from "./send.ts";
import type { StoredComments } from "./stored-comments.ts";
import { Verbatim } from "./verbatim.tsx";

/** All of a thread's comments, also those on lines that have changed since, and the button that sends them. */
export function CommentsDialog(props: { thread: Thread; stored: StoredComments; onClose(): void }) {
  const { name, comments, update } = props.stored;
  const [remark, setRemark] = useStored(`${name}/remark`);
  const sendAndLeave = useSendAndLeave(props.thread);

  async function send() {
    if (!comments.some(isWritten)) throw new Error("There is no comment to send. Choose a line to write one.");
    await sendAndLeave(asMessage(comments, remark), () => {
      update((all) => all.filter((one) => !comments.includes(one)));
      setRemark("");
    });
  }

  return (
    <FormDialog title="Your comments" submit="Send" action={send} onClose={props.onClose}>
      {inReadingOrder(comments).map((comment) => (
        <div key={comment.id} className="listed-comment">
          <p className="small">{placeOf(comment)}</p>
          <code className="soft">
            <Verbatim text={comment.quote.trim()} />
          </code>
          <CommentBox comment={comment} update={update} />
        </div>
      ))}
      <Field label="Anything else">
        <textarea placeholder="Optional" value={remark} onChange={({ target }) => setRemark(target.value)} />
      </Field>
    </FormDialog>
  );
}
