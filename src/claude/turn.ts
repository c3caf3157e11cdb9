import { randomUUID } from "node:crypto";
import { oneLine } from "../model/text.ts";
import type { Answer, TurnFailure, TurnOutcome, TurnRequest } from "../model/turn.ts";
import { type ContentBlock, composeContent, textBlock } from "./content.ts";
import { startCountdown } from "./countdown.ts";
import { classify, type Evidence } from "./failure.ts";
import type { Output, Result } from "./output.ts";
import type { Resident } from "./resident.ts";

/** An interrupt takes about 50 ms. A process that needs much longer is killed. */
const INTERRUPT_GRACE_MS = 600;

/** How the caller reaches a turn, also before its process has started. */
export interface Controls {
  interrupted: AbortSignal;
  /** Hands over the steering messages that have come so far, and each later one. */
  onSteer(send: (messageId: string, text: string) => void): void;
}

/** Runs one turn. `clean` says whether the process has ended it in a state fit for the next. */
export async function driveTurn(
  resident: Resident,
  request: TurnRequest,
  controls: Controls,
): Promise<TurnOutcome & { clean: boolean }> {
  const { input } = request;
  const content = input.kind === "compact" ? "/compact" : await composeContent(input, resident.inbox);
  if (controls.interrupted.aborted)
    return { answers: [], failure: { kind: "interrupted" }, usedTools: false, clean: false };

  /** Our message ids, by the uuid that the CLI knows them under. */
  const unanswered = new Map<string, string>();
  const answers: Answer[] = [];
  const evidence: Evidence = {};
  const ended = Promise.withResolvers<TurnFailure | undefined>();
  let cutShortBy: TurnFailure | undefined;
  let lastUuid: string | undefined;
  let toolCalls = 0;
  /** Calls that were still waiting for a verdict when the turn ended, and so never ran. */
  let undecided = 0;
  let open = true;

  using timers = new DisposableStack();
  const deadline = timers.use(startCountdown(request.deadlineMs, () => cutShort({ kind: "deadline" })));

  function end(failure?: TurnFailure): void {
    open = false;
    ended.resolve(failure && (cutShortBy ?? failure));
  }

  function cutShort(reason: TurnFailure): void {
    if (!open || cutShortBy) return;
    cutShortBy = reason;
    resident.write({ type: "control_request", request_id: randomUUID(), request: { subtype: "interrupt" } });
    timers.use(startCountdown(INTERRUPT_GRACE_MS, () => end(reason)));
  }

  function send(messageId: string, content: ContentBlock[] | string): void {
    if (!open || cutShortBy) return;
    const uuid = randomUUID();
    unanswered.set(uuid, messageId);
    // The CLI adds a line of its own to a message that has images, which would come after the person's text.
    // So all before that text goes ahead as a message that asks for no answer, and the CLI joins the two.
    const leadIn =
      typeof content !== "string" && content.some(({ type }) => type === "image") && content.at(-1)?.type === "text"
        ? content.slice(0, -1)
        : [];
    if (leadIn.length > 0) write(leadIn, { shouldQuery: false });
    write(content.slice(leadIn.length), { uuid });
  }

  function write(content: ContentBlock[] | string, fields: object): void {
    // Without `client_composed` the CLI obeys a leading /command and inlines any @path.
    const client_composed = typeof content !== "string";
    resident.write({ type: "user", ...fields, client_composed, message: { role: "user", content } });
  }

  function onResult(result: Result): boolean {
    const messageIds = result.user_message_uuids.flatMap((uuid) => unanswered.get(uuid) ?? []);
    if (messageIds.length === 0 && !result.startup_failure_reason) return false;
    if (result.is_error) {
      end(classify(result, evidence));
      return true;
    }
    answers.push({ text: result.result ?? "", messageIds });
    for (const uuid of result.user_message_uuids) unanswered.delete(uuid);
    if (unanswered.size === 0) end();
    return true;
  }

  function onOutput(output: Output): boolean {
    if (output.type === "assistant") {
      toolCalls += output.message.content.filter((block) => block.type === "tool_use").length;
      evidence.errorName = output.error ?? undefined;
      if (!output.parent_tool_use_id && input.kind === "message") lastUuid = output.uuid;
    } else if (output.type === "rate_limit_event") {
      const { status, resetsAt } = output.rate_limit_info;
      evidence.limitResetsAt = status === "rejected" && resetsAt ? resetsAt * 1000 : undefined;
    }
    return output.type === "result" && onResult(output);
  }

  resident.request = request;
  resident.listener = {
    onOutput,
    onModelCall: (receipt) => Object.assign(evidence, { lastCall: receipt }),
    onQuestions(count) {
      if (!cutShortBy) undecided = count;
      deadline.setPaused(count > 0);
    },
    onExit: (lastWords) => end({ kind: "crashed", detail: oneLine(lastWords, 240) }),
  };
  if (resident.lastWords !== undefined) resident.listener.onExit(resident.lastWords);
  controls.interrupted.addEventListener("abort", () => cutShort({ kind: "interrupted" }));
  send(request.messageId, content);
  controls.onSteer((messageId, text) => send(messageId, [textBlock(text)]));

  const failure = await ended.promise;
  resident.listener = undefined;
  // A stop must also end the commands that the turn left running, and must not wait for the transcript.
  if (failure?.kind === "interrupted" || failure?.kind === "deadline") await resident.kill();
  const checkpoint = await resident.transcript.checkpoint(resident.lastWords === undefined ? lastUuid : undefined);
  const isAnswered = answers.some((answer) => answer.messageIds.includes(request.messageId));
  return {
    answers,
    failure: isAnswered ? undefined : failure,
    usedTools: toolCalls > undecided,
    checkpoint,
    clean: !failure && !cutShortBy && checkpoint !== undefined,
  };
}
