import { readStored, writeStored } from "../../ui/stored.ts";
import { randomId } from "../chat/composer/attachments.ts";

/** A send that seemed to fail may have arrived. The same content goes again under the same id, and is one message. */
export async function sendOnce<Sent>(
  name: string,
  content: unknown,
  send: (id: string) => Promise<Sent>,
): Promise<Sent> {
  const fingerprint = ` ${JSON.stringify(content)}`;
  const [last = ""] = readStored(`${name}/sent`).split(" ", 1);
  const id = readStored(`${name}/sent`) === last + fingerprint ? last : randomId();
  writeStored(`${name}/sent`, id + fingerprint);
  const sent = await send(id);
  writeStored(`${name}/sent`, "");
  return sent;
}
