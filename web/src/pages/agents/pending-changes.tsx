import { useState } from "react";
import type { Def } from "../../../../src/http/api/shapes.ts";
import { api } from "../../api/client.ts";
import { Button } from "../../ui/button.tsx";
import { ConfirmButton } from "../../ui/dialog.tsx";
import { ActionButton } from "../../ui/form.tsx";
import { Card } from "../../ui/page.tsx";
import { Notice } from "../../ui/status.tsx";
import { labelOf } from "./reach-words.ts";

export function PendingChanges({ def }: { def: Def }) {
  // The page is live. What is on show holds still, so that a request cannot change beneath a press on Approve.
  const [shown, setShown] = useState(def);
  const decide = (verdict: "approve" | "decline") =>
    api("POST", `/api/agent-defs/{noteId}/${verdict}`, {
      path: { noteId: def.noteId },
      body: { revision: shown.revision },
    });

  return (
    <Card title="A change waits for you">
      <p>
        Someone else wrote in this agent’s note, or it came with an import.{" "}
        {def.inService ? "Until you approve, it keeps the reach that it has." : "It does not run until you approve."}
      </p>
      {shown.review.map(({ field, now, asked }) => (
        <div key={field}>
          <h3>{labelOf(field)}</h3>
          <dl className="columns difference">
            <Side term="Now" lines={linesOf(now)} />
            {shown.pending.includes(field) && <Side term="Asked for" lines={linesOf(asked)} old={linesOf(now)} />}
          </dl>
        </div>
      ))}
      {shown.changes.some(({ field }) => field === "name") && (
        <Notice tone="warn">This name comes with secrets, messages or a role that were meant for another agent.</Notice>
      )}
      {shown.revision === def.revision ? (
        <div className="row">
          <ActionButton variant="primary" action={() => decide("approve")}>
            Approve
          </ActionButton>
          {def.inService && (
            <ConfirmButton
              title="Decline this change?"
              detail="These fields of the note go back to what you last approved."
              confirm="Decline"
              action={() => decide("decline")}
            >
              Decline
            </ConfirmButton>
          )}
        </div>
      ) : (
        <Notice tone="warn">
          The request has changed since it was shown.{" "}
          <Button small onClick={() => setShown(def)}>
            Show the new one
          </Button>
        </Notice>
      )}
    </Card>
  );
}

const linesOf = (phrases: string[]) => phrases.flatMap((phrase) => `It ${phrase}`.split("\n"));

function Side({ term, lines, old = lines }: { term: string; lines: string[]; old?: string[] }) {
  const known = new Set(["", ...old]);
  return (
    <div>
      <dt className="soft small">{term}</dt>
      {lines.map((line, at) => (
        <dd key={at}>{known.has(line) ? line : <mark>{line}</mark>}</dd>
      ))}
    </div>
  );
}
