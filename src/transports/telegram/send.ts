import type { InlineKeyboardMarkup, Message } from "grammy/types";
import type { FileContent } from "../../core/message.ts";
import { isRefusedCall, type Outgoing, type PartContext } from "../../core/ports/channel.ts";
import { buttonsFor } from "../common/buttons.ts";
import { REPEAT } from "../common/words.ts";
import { type Address, isGroup, parseAddress } from "./address.ts";
import { renderAnswer } from "./answer.ts";
import type { BotApi } from "./api.ts";
import { type Styled, unstyled } from "./markdown.ts";
import { breakCommands, split } from "./split.ts";

const MB = 1024 * 1024;
/** Telegram takes 1,024 characters. The rest is room for the mark on a repeat. */
const CAPTION_LENGTH = 940;

/** Telegram would fetch a link to preview it, which would carry data out for an agent that has no network. */
export const NO_PREVIEW = { link_preview_options: { is_disabled: true } };

type Form = "photo" | "voice" | "document";

/** One call to Telegram. */
export interface Step extends Styled {
  file?: { at: number; form: Form };
}

export async function sendStep(api: BotApi, chat: string, step: Step, context: PartContext): Promise<string> {
  const { message, isFirst, isLast, isRepeat } = context;
  const text = isRepeat ? [step.text, REPEAT].filter(Boolean).join("\n\n") : step.text;
  // In a group, a reply shows whom it is for.
  const quoted = Number(message.replyTo ?? (isGroup(chat) ? message.answers?.message_id : undefined));
  const extras = {
    reply_parameters: quoted > 0 && isFirst ? { message_id: quoted, allow_sending_without_reply: true } : undefined,
    reply_markup: message.request && isLast ? keyboardFor(message.request) : undefined,
  };

  async function post(to: Address): Promise<Message> {
    const { entities, file: upload } = step;
    const content = upload && message.files[upload.at];
    if (!content) return api.call("sendMessage", { ...to, ...extras, ...NO_PREVIEW, text, entities });
    const captioned = { ...to, ...extras, caption: text || undefined, caption_entities: entities };
    const file = api.upload(content);
    if (upload.form === "photo") return api.call("sendPhoto", { ...captioned, photo: file });
    if (upload.form === "voice") return api.call("sendVoice", { ...captioned, voice: file });
    return api.call("sendDocument", { ...captioned, document: file });
  }

  const to = parseAddress(chat);
  const sent = await post(to).catch((error) => {
    // What is meant for a topic that is closed or gone goes to the group.
    if (to.message_thread_id && isRefusedCall(error, /thread not found|TOPIC_/)) return post({ chat_id: to.chat_id });
    throw error;
  });
  return String(sent.message_id);
}

/** A question's options are long, so each has a row. */
function keyboardFor(request: NonNullable<Outgoing["request"]>): InlineKeyboardMarkup {
  const buttons = buttonsFor(request).map(({ label, value }) => ({ text: label, callback_data: value }));
  return { inline_keyboard: request.kind === "question" ? buttons.map((button) => [button]) : [buttons] };
}

export function stepsFor(message: Outgoing): Step[] {
  const parts = split(renderAnswer(message));
  const uploads = message.files.map((file, at): Step => {
    if (file.bytes.length === 0) return unsent(file, "it is empty");
    if (file.bytes.length > 50 * MB) return unsent(file, "it is over 50 MB");
    return { text: "", entities: [], file: { at, form: formOf(file) } };
  });
  const [caption, first] = [parts[0], uploads[0]];
  return first?.file && caption && parts.length === 1 && caption.text.length <= CAPTION_LENGTH
    ? uploads.with(0, { ...first, ...caption })
    : [...parts, ...uploads];
}

function formOf({ name, mimeType, bytes }: FileContent): Form {
  if (/^image\/(jpeg|png|gif|webp)$/.test(mimeType) && bytes.length <= 10 * MB) return "photo";
  return /^audio\/(ogg|opus)$/.test(mimeType) || /\.(og[ga]|opus)$/i.test(name) ? "voice" : "document";
}

const unsent = ({ name }: FileContent, why: string): Step =>
  unstyled(`The file ${breakCommands(name)} could not be sent: ${why}. It is in the web chat.`);

/** What to send in place of a step that Telegram has refused, if there is anything simpler. */
export function simplify(step: Step, { files }: Outgoing, { message: why }: Error): Step[] | undefined {
  const { text, entities, file } = step;
  if (/chat not found/i.test(why)) return undefined;
  if (file && file.form !== "document" && !/entit/i.test(why))
    return [{ ...step, file: { ...file, form: "document" } }];
  if (entities.length > 0) {
    const links = new Set(entities.flatMap((entity) => (entity.type === "text_link" ? [entity.url] : [])));
    const plain = [text, [...links].join("\n")]
      .flatMap((words) => split(unstyled(breakCommands(words))))
      .map((part) => unstyled(breakCommands(part.text)));
    return file ? [{ ...unstyled(""), file }, ...plain] : plain;
  }
  const content = file && files[file.at];
  return content && [...split({ text, entities }), unsent(content, why)];
}
