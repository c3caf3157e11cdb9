import { randomBytes } from "node:crypto";
import {
  type CallFailed,
  type Channel,
  type ChannelHost,
  isRefusedCall,
  type Outgoing,
} from "../../core/ports/channel.ts";
import { localTime, oneLine } from "../../core/text.ts";
import { markdownOf, REPEAT, unsentFile } from "../common/words.ts";
import type { MailConfig } from "./config.ts";
import { ourMessageId, topicOf } from "./head.ts";
import { inWorker } from "./in-worker.ts";

import { connectSmtp } from "./servers.ts";

/** In base64 that is the 25 MB that most servers take. */
const MAX_FILES_MB = 18;

/** One mail. Its key makes its id, which stays the same if it has to be sent again. */
export interface Letter {
  key: string;
  /** Why it goes without its files. */
  withoutFiles?: string;
}

export function createSender(smtp: string, config: MailConfig, host: ChannelHost) {
  const { address } = config;
  const server = connectSmtp(smtp, config);

  /** What keeps a mail in its thread. Nothing for one that begins a thread. */
  async function threadOf(chat: string, { answers }: Outgoing) {
    const { mail_subject: subject = "", references } =
      (answers?.references ? answers : await host.latestMeta(chat)) ?? {};
    return references ? { subject, references } : undefined;
  }

  return {
    split: () => [{ key: randomBytes(12).toString("hex") }],

    async send(chat, { key, withoutFiles }, { message, isRepeat }) {
      const [to = "", topic = topicOf(key)] = chat.split(":");
      const thread = await threadOf(chat, message);
      const { attachments, remarks } = filesOf(message, withoutFiles);
      // A mail is often read hours later, and has no button that could be taken away.
      const deadline = message.request && `This lapses at ${localTime(new Date(message.request.expiresAt))}.`;
      const text = [markdownOf(message), deadline, ...remarks, isRepeat && REPEAT].filter(Boolean).join("\n\n");
      const messageId = ourMessageId(key, topic, address);
      await server.send({
        // No model chooses this name, so it tells a request from words that look like one.
        from: { address, name: message.request ? "Tandem needs you" : "Tandem" },
        to: { address: to, name: "" },
        subject: thread
          ? thread.subject.replace(/^(?!re:)/i, "Re: ")
          : oneLine(
              text
                .replace(/[#*`>]/g, "")
                .trim()
                .split("\n", 1)[0] ?? "",
              70,
            ),
        ...{ messageId, references: thread?.references, inReplyTo: thread?.references.split(" ").at(-1) },
        ...{ text, html: await inWorker("toHtml", text), attachments },
        // With these, other robots know not to answer.
        headers: { "Auto-Submitted": thread ? "auto-replied" : "auto-generated", "X-Auto-Response-Suppress": "All" },
      });
      return messageId;
    },

    simplify: (letter: Letter, { files }: Outgoing, refusal: CallFailed) =>
      files.length > 0 && !letter.withoutFiles && isRefusedCall(refusal)
        ? [{ ...letter, withoutFiles: "the mail server refused it" }]
        : undefined,
  } satisfies Partial<Channel<unknown, Letter>>;
}

function filesOf({ files }: Outgoing, withoutFiles?: string) {
  const attachments = [];
  const remarks = [];
  let room = MAX_FILES_MB * 2 ** 20;
  for (const file of files) {
    const { name: filename, mimeType: contentType, bytes } = file;
    if (withoutFiles || bytes.length > room) {
      remarks.push(unsentFile(file, withoutFiles ?? `a mail's files may be ${MAX_FILES_MB} MB in all`));
    } else {
      room -= bytes.length;
      attachments.push({
        filename,
        contentType,
        content: Buffer.from(bytes),
        contentDisposition: "attachment" as const,
      });
    }
  }
  return { attachments, remarks };
}
