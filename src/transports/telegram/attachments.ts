import { diagnose, faultKey } from "../../channels/faults.ts";
import { RetryLater } from "../../core/errors.ts";
import { type FileContent, MAX_FILE_BYTES, MAX_FILES } from "../../core/message.ts";
import type { ChannelHost } from "../../core/ports/channel.ts";
import { oneLine } from "../../core/text.ts";
import { type BotApi, CallFailed } from "./api.ts";
import type { Attachment } from "./reading.ts";

/** Then the message goes on without the file, so that those behind it wait half a minute at most. */
const MOST_TRIES = 5;

/** Counts a failed try at one message's files, durably, and gives the count. */
type CountTry = () => Promise<number>;

/** Fetches a message's files. `missing` has a sentence for each that cannot be had. */
export async function fetchAttachments(
  { api, host }: { api: BotApi; host: ChannelHost },
  attachments: Attachment[],
  countTry: CountTry,
): Promise<{ files: FileContent[]; missing: string[] }> {
  const files: FileContent[] = [];
  const missing: string[] = [];
  let room = MAX_FILE_BYTES;
  for (const { file_id, name, mimeType } of attachments) {
    const lack = (why: string) => missing.push(`The file ${oneLine(name, 100)} could not be taken: ${why}.`);
    if (files.length === MAX_FILES) {
      lack(`one message may have ${MAX_FILES} files`);
      continue;
    }
    try {
      const { bytes } = await api.download(file_id);
      if (bytes.length > room) {
        lack("one message's files may be 100 MB in all");
      } else {
        room -= bytes.length;
        files.push({ name, mimeType, bytes });
      }
    } catch (error) {
      if (!(error instanceof CallFailed)) throw error;
      if (error.status !== 400) await pauseUnlessHopeless(error);
      lack(/too big/.test(error.message) ? "Telegram gives a bot no file over 20 MB" : error.message);
    }
  }
  return { files, missing };

  async function pauseUnlessHopeless(failure: CallFailed): Promise<void> {
    // While nothing at all gets through, the file is not to blame.
    const isOutage = host.stopping.aborted || (failure.status !== 404 && (await host.state.get(faultKey())));
    const count = isOutage ? MOST_TRIES : await countTry();
    if (!isOutage && count > MOST_TRIES) return;
    const { detail, until } = diagnose(failure, { channel: host.name, count });
    throw new RetryLater(detail, new Date(until));
  }
}
