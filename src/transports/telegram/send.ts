import type { InlineKeyboardMarkup, Message } from "grammy/types";
import { type ChatClient, Delayed } from "../../channels/calls.ts";
import type { FileContent } from "../../core/message.ts";
import type { Outgoing, Progress } from "../../core/ports/channel.ts";
import { type Address, isGroup } from "./address.ts";
import { renderAnswer } from "./answer.ts";
import { type BotApi, CallFailed, isRefusal } from "./api.ts";
import { keyboardFor } from "./buttons.ts";
import { type Styled, unstyled } from "./markdown.ts";
import { breakCommands, split } from "./split.ts";

const MB = 1024 * 1024;
/** Telegram takes 1,024 characters. The rest is room for the mark on a repeat. */
const CAPTION_LENGTH = 940;
const REPEAT = "(Sent again after an interruption. You may already have it.)";

/** Telegram would fetch a link to preview it, which would carry data out for an agent that has no network. */
export const NO_PREVIEW = { link_preview_options: { is_disabled: true } };

type Form = "photo" | "voice" | "document";

/** One call to Telegram. */
interface Step extends Styled {
  file?: { at: number; form: Form };
}

interface Plan {
  steps: Step[];
  sent: string[];
  /** Whether the first step may already have reached the chat. */
  isUncertain: boolean;
  /** Set once the chat's topic has turned out to be closed or gone. */
  hasNoTopic?: boolean;
}

/** Sends a message in as many steps as it takes, and after any interruption goes on with the step that it was at. */
export function createSender({ api, line }: { api: BotApi; line: ChatClient }) {
  function perform(step: Step, files: FileContent[], common: Common, options: Parameters<ChatClient["call"]>[2]) {
    const { text, entities } = step;
    const content = step.file && files[step.file.at];
    if (!step.file || !content) return line.call("sendMessage", { ...common, ...NO_PREVIEW, text, entities }, options);
    const captioned = { ...common, caption: text || undefined, caption_entities: entities };
    const file = api.upload(content);
    if (step.file.form === "photo") return line.call("sendPhoto", { ...captioned, photo: file }, options);
    if (step.file.form === "voice") return line.call("sendVoice", { ...captioned, voice: file }, options);
    return line.call("sendDocument", { ...captioned, document: file }, options);
  }

  return async function send(to: Address, message: Outgoing, progress: Progress): Promise<string[]> {
    let plan = (progress.saved as Plan | undefined) ?? { steps: stepsFor(message), sent: [], isUncertain: false };
    // In a group, a reply shows whom it is for.
    const quoted = Number(message.replyTo ?? (isGroup(to.chat_id) ? message.answers?.message_id : undefined));

    for (let step = plan.steps[0]; step; step = plan.steps[0]) {
      const rest = plan.steps.slice(1);
      const common: Common = {
        ...(plan.hasNoTopic ? { chat_id: to.chat_id } : to),
        ...(quoted > 0 &&
          plan.sent.length === 0 && { reply_parameters: { message_id: quoted, allow_sending_without_reply: true } }),
        reply_markup: message.request && rest.length === 0 ? keyboardFor(message.request) : undefined,
      };
      // Telegram cannot tell a repeat from a new message, so the doubt is stored before the call.
      const before = () => progress.save({ ...plan, isUncertain: true });
      try {
        const options = { before, isOptional: message.isAside };
        const sent: Message = await perform(plan.isUncertain ? asRepeat(step) : step, message.files, common, options);
        plan = { ...plan, steps: rest, sent: [...plan.sent, String(sent.message_id)], isUncertain: false };
      } catch (error) {
        const failure = error instanceof Delayed ? error.failure : error;
        if (failure instanceof CallFailed && !failure.isUncertain) await progress.save(plan);
        if (!isRefusal(error)) throw error;
        const isTopicGone = common.message_thread_id !== undefined && /thread not found|TOPIC_/.test(error.message);
        const simpler = isTopicGone ? [step] : simplify(step, message.files, error.message);
        if (!simpler) throw error;
        plan = { ...plan, steps: [...simpler, ...rest], hasNoTopic: plan.hasNoTopic || isTopicGone };
      }
      if (plan.steps.length > 0) await progress.save(plan);
    }
    return plan.sent;
  };
}

type Common = Address & {
  reply_parameters?: { message_id: number; allow_sending_without_reply: boolean };
  reply_markup?: InlineKeyboardMarkup;
};

function stepsFor(message: Outgoing): Step[] {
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

function asRepeat(step: Step): Step {
  const text = step.text ? `${step.text}\n\n${REPEAT}` : REPEAT;
  return { ...step, text };
}

/** What to send in place of a step that Telegram has refused, if there is anything simpler. */
function simplify(step: Step, files: FileContent[], why: string): Step[] | undefined {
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
