import type { KnownBlock } from "@slack/web-api";
import { type CallFailed, isRefusedCall, type Outgoing, type PartContext } from "../../core/ports/channel.ts";
import { clip } from "../../core/text.ts";
import { buttonsFor } from "../common/buttons.ts";
import { splitMarkdown } from "../common/split.ts";
import { type Step, stepOf } from "../common/steps.ts";
import { REPEAT, unsentFile } from "../common/words.ts";
import type { SlackApi } from "./api.ts";
import { asPlain, withoutMentions } from "./text.ts";

/** Slack takes 12,000 characters, but counts what it makes of them. */
export const PART_LENGTH = 8000;
/** A plain block takes 3,000. */
const PLAIN_LENGTH = 2900;
/** An edit takes 4,000 bytes of `text`. */
const NOTIFIED_LENGTH = 1200;
/** Slack would fetch a link to preview it, which would carry data out for an agent that has no network. */
export const NO_PREVIEW = { unfurl_links: false, unfurl_media: false };
const CLOCK_SLACK_MS = 10 * 60_000;

export type SlackStep = Step & { isPlain?: boolean };
type Place = { channel: string; thread_ts?: string };

/** A message's text. `markdown` has been through `withoutMentions`. */
export function contentOf(markdown: string, isPlain = false) {
  const block: KnownBlock = isPlain
    ? { type: "section", text: { type: "plain_text", text: markdown, emoji: false } }
    : { type: "markdown", text: markdown };
  return { text: clip(asPlain(markdown), NOTIFIED_LENGTH), blocks: [block] as KnownBlock[] };
}

export async function placeOf(api: SlackApi, chat: string): Promise<Place> {
  const [party = "", thread_ts] = chat.split(":");
  return { channel: await api.channelOf(party), thread_ts };
}

export async function sendStep(api: SlackApi, chat: string, step: SlackStep, context: PartContext): Promise<string> {
  const { message, isLast, isRepeat } = context;
  const { channel, thread_ts = message.replyTo ?? message.answers?.thread_ts } = await placeOf(api, chat);
  const file = step.file === undefined ? undefined : message.files[step.file];
  if (file) {
    const id = await api.upload(file.name, file.bytes);
    const upload = {
      files: [{ id }] as [{ id: string }],
      channel_id: channel,
      initial_comment: isRepeat ? REPEAT : undefined,
    };
    await api.call((slack) => slack.files.completeUploadExternal(thread_ts ? { ...upload, thread_ts } : upload));
    return id;
  }

  const earlier = isRepeat ? await findSent(api, { channel, thread_ts }, step) : { isAbsent: true };
  if (earlier.ts) return earlier.ts;
  const { text, blocks } = contentOf(earlier.isAbsent ? step.text : `${step.text}\n\n${REPEAT}`, step.isPlain);
  if (message.request && isLast) blocks.push(actionsFor(message.request));
  const metadata = { event_type: "tandem_message", event_payload: { key: step.key } };
  const { ts = "" } = await api.call((slack) =>
    slack.chat.postMessage({ channel, thread_ts, text, blocks, metadata, mrkdwn: false, ...NO_PREVIEW }),
  );
  return ts;
}

/** Slack takes no key against doubles, so a post that broke off is looked for by its metadata. Slack may refuse to say. */
async function findSent(
  api: SlackApi,
  { channel, thread_ts }: Place,
  step: Step,
): Promise<{ ts?: string; isAbsent?: boolean }> {
  const range = {
    channel,
    oldest: ((step.madeAt - CLOCK_SLACK_MS) / 1000).toFixed(6),
    include_all_metadata: true,
    limit: 999,
  };
  const page = await api
    .call<{ has_more?: boolean; messages?: { ts?: string; metadata?: { event_payload?: object } }[] }>((slack) =>
      thread_ts ? slack.conversations.replies({ ...range, ts: thread_ts }) : slack.conversations.history(range),
    )
    .catch((failure: CallFailed) => ([400, 403].includes(failure.status) ? undefined : Promise.reject(failure)));
  const sent = page?.messages?.find(({ metadata }) => Object.values(metadata?.event_payload ?? {}).includes(step.key));
  return { ts: sent?.ts, isAbsent: page && !page.has_more };
}

function actionsFor(request: NonNullable<Outgoing["request"]>): KnownBlock {
  const elements = buttonsFor(request).map(
    ({ label, value }) =>
      ({ type: "button", text: { type: "plain_text", text: label }, action_id: value, value }) as const,
  );
  return { type: "actions", elements };
}

/** Slack makes a block of each heading, rule and table, and takes 50. So it is offered shorter parts, and then plain text. */
export function simplify(step: SlackStep, { files }: Outgoing, refusal: CallFailed): SlackStep[] | undefined {
  const file = step.file === undefined ? undefined : files[step.file];
  if (file) return [stepOf(withoutMentions(unsentFile(file, refusal.message)))];
  if (step.isPlain || !isRefusedCall(refusal, /blocks|too_long/)) return undefined;
  if (step.text.length <= PLAIN_LENGTH) return [{ ...step, isPlain: true }];
  return splitMarkdown(step.text, PLAIN_LENGTH).map((text) => stepOf(text));
}
