import {
  type APIActionRowComponent,
  type APIButtonComponent,
  type APIMessage,
  ButtonStyle,
  ComponentType,
  MessageFlags,
  RESTJSONErrorCodes,
  type RESTPostAPIChannelMessageJSONBody,
  Routes,
} from "discord-api-types/v10";
import type { CallFailed, Outgoing, PartContext } from "../../core/ports/channel.ts";
import { oneLine } from "../../core/text.ts";
import { buttonsFor } from "../common/buttons.ts";
import { type Step, stepOf } from "../common/steps.ts";
import { REPEAT, unsentFile } from "../common/words.ts";
import { type DiscordApi, isRefusal } from "./api.ts";

/** Discord takes 2,000 characters. The rest is room for the mark on a repeat. */
export const PART_LENGTH = 1920;
const BUTTONS_IN_A_ROW = 5;
/** Discord knows a message that is sent again by its nonce "for a few minutes". */
const NONCE_MS = 60_000;

/** On every post and edit. Discord would otherwise notify whoever is named, and fetch each link for an agent that may not. */
export const QUIET = { allowed_mentions: { parse: [] }, flags: MessageFlags.SuppressEmbeds };

/** Where a chat's messages go. Outside its thread, they reply to the message that began it. */
export type Place = { channel: string; replyTo?: string };

/** Does something in a chat. A chat in a server gets its thread when it is first needed, if the bot may open one. */
export async function inChat<Result>(
  api: DiscordApi,
  chat: string,
  act: (place: Place) => Promise<Result>,
): Promise<Result> {
  const [party = "", thread] = chat.split(":");
  const channel = await api.channelOf(party);
  if (!thread) return act({ channel });
  return act({ channel: thread }).catch(async (error) => {
    if (!isRefusal(error, RESTJSONErrorCodes.UnknownChannel)) throw error;
    return act((await openThread(api, channel, thread)) ? { channel: thread } : { channel, replyTo: thread });
  });
}

/** Says whether the message has a thread now. */
async function openThread(api: DiscordApi, channel: string, messageId: string): Promise<boolean> {
  try {
    const { content } = await api.get<APIMessage>(Routes.channelMessage(channel, messageId));
    const name = oneLine(content.replace(/<[@#][!&]?\d+>/g, ""), 80) || "Conversation";
    await api.post(Routes.threads(channel, messageId), { body: { name } });
    return true;
  } catch (error) {
    if (![400, 403].includes((error as CallFailed).status)) throw error;
    return isRefusal(error, RESTJSONErrorCodes.ThreadAlreadyCreatedForMessage);
  }
}

export const referenceTo = (message_id?: string) =>
  message_id ? { message_id, fail_if_not_exists: false } : undefined;

export function sendStep(api: DiscordApi, chat: string, step: Step, context: PartContext): Promise<string> {
  const { message, isFirst, isLast, isRepeat } = context;
  const file = step.file === undefined ? undefined : message.files[step.file];
  const mayBeDouble = isRepeat && Date.now() - step.madeAt > NONCE_MS;
  return inChat(api, chat, async ({ channel, replyTo = isFirst ? message.replyTo : undefined }) => {
    const body: RESTPostAPIChannelMessageJSONBody = {
      ...QUIET,
      content: [step.text, mayBeDouble && REPEAT].filter(Boolean).join("\n\n"),
      nonce: step.key,
      enforce_nonce: true,
      message_reference: referenceTo(replyTo),
      components: message.request && isLast ? rowsFor(message.request) : undefined,
    };
    const files = file && [{ name: file.name, data: file.bytes, contentType: file.mimeType }];
    return (await api.post<APIMessage>(Routes.channelMessages(channel), { body, files })).id;
  });
}

function rowsFor(request: NonNullable<Outgoing["request"]>): APIActionRowComponent<APIButtonComponent>[] {
  const buttons = buttonsFor(request).map(
    ({ label, value }): APIButtonComponent => ({
      type: ComponentType.Button,
      style: ButtonStyle.Secondary,
      label,
      custom_id: value,
    }),
  );
  const rows = Map.groupBy(buttons, (_, at) => Math.floor(at / BUTTONS_IN_A_ROW));
  return Array.from(rows.values(), (components) => ({ type: ComponentType.ActionRow, components }));
}

export function simplify(step: Step, { files }: Outgoing, refusal: CallFailed): Step[] | undefined {
  const file = step.file === undefined ? undefined : files[step.file];
  return file && [stepOf(unsentFile(file, refusal.message))];
}
