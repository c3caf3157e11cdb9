import type { Checkpoint, Session } from "../core/ports/turn.ts";
import { restoreTranscript } from "./transcript.ts";

/** An entry of the interactive CLI's conversation. Its bookkeeping has no such field, and `claude -p` another value. */
const SPOKEN = '"entrypoint":"cli"';
const TIMESTAMP = /"timestamp":"([^"]{1,40})"/;

/** Follows the session that the person at the keyboard is in, also through `/clear` and `/resume`. */
export async function followTranscript(sessionFolder: string, session: Session) {
  const transcript = await restoreTranscript(sessionFolder, session);
  if (!transcript) return undefined;
  const offsets = new Map([[session.id, session.bytes]]);
  let current: string | undefined;

  /** When something was last said in a session, if anything has been since the last look. */
  const lastSpokenIn = async (id: string): Promise<string | undefined> => {
    const offset = offsets.get(id) ?? 0;
    const added = (await transcript.read(id, offset)) ?? Buffer.alloc(0);
    offsets.set(id, offset + added.length);
    const found = added.lastIndexOf(SPOKEN);
    if (found < 0) return undefined;
    const entry = added.toString("utf8", added.lastIndexOf("\n", found) + 1, added.indexOf("\n", found));
    return TIMESTAMP.exec(entry)?.[1];
  };

  return {
    close: transcript.close,

    /** Nothing until something has been said, since a session of bookkeeping alone cannot be resumed. */
    async checkpoint(): Promise<Checkpoint | undefined> {
      let latest = "";
      for (const id of await transcript.sessionIds()) {
        const at = (await lastSpokenIn(id)) ?? "";
        if (at > latest) [latest, current] = [at, id];
      }
      if (current === undefined) return undefined;
      transcript.moveTo(current);
      const checkpoint = await transcript.checkpoint();
      return checkpoint?.bytes.length ? checkpoint : undefined;
    },
  };
}
