import "./people.css";
import type { Invitation } from "../../../../src/core/ports/access.ts";
import { CopyButton } from "../../ui/copy-button.tsx";

export function InvitationLink({ url, hint }: Pick<Invitation, "url" | "hint">) {
  return (
    <>
      <div className="row invitation">
        <input readOnly aria-label="The link" value={url} onFocus={({ target }) => target.select()} />
        <CopyButton text={url} label="Copy the link" />
      </div>
      <p className="soft small">{hint}</p>
    </>
  );
}
