import { randomUUID } from "node:crypto";
import type { ClaudeEvent } from "../model/events.ts";
import type { ModelReceipt } from "../model/gateway.ts";
import { oneLine } from "../model/text.ts";
import type { Answer, TurnFailure, TurnInput, TurnOutcome, TurnProgress, TurnRequest } from "../model/turn.ts";
import { type ContentBlock, composeContent, textBlock } from "./content.ts";
import { startCountdown } from "./countdown.ts";
import { classify, hasFailed } from "./failure.ts";
import { contextTokensIn, type Output, type Result } from "./output.ts";
import type { Resident } from "./resident.ts";

/** An interrupt takes about 50 ms. A process that needs much longer is killed. */
const INTERRUPT_GRACE_MS = 600;
/** The API may pause a long turn and expect to be asked again, which the CLI does not do. */
const GO_ON = "<system-reminder>\nYour turn was paused. Go on from where it stops.\n</system-reminder>";
const MAX_PAUSES = 10;

/** How the caller reaches a turn, also before its process has started. */
export interface Controls {
  interrupted: AbortSignal;
  /** Hands over the further messages that have come so far, and each later one. */
  onMessage(send: (messageId: string, input: TurnInput) => void): void;
}

/**
 * Runs one turn: until its message and all that joined it are answered, and Claude has reported on the subagents that
 * it started for them. That can take several turns of the CLI. `clean` says whether the process is fit for the next.
 */
export async function driveTurn(
  resident: Resident,
  request: TurnRequest,
  controls: Controls,
): Promise<TurnOutcome & { clean: boolean }> {
  const { tasks, recorder } = resident;
  const contentOf = async (input: TurnInput) =>
    input.kind === "compact" ? "/compact" : composeContent(input, resident.inbox);
  const content = await contentOf(request.input);
  if (controls.interrupted.aborted)
    return { answers: [], failure: { kind: "interrupted" }, usedTools: false, clean: false };

  /** The messages that have had no result yet, by the uuid that the CLI knows them under. */
  const unanswered = new Map<string, string>();
  const own: Answer = { messageId: request.messageId, parts: [], isComplete: false };
  /** By message, what has not been stored yet. A message stays here until its answer is complete and stored. */
  const answers = new Map([[own.messageId, own]]);
  const ended = Promise.withResolvers<TurnFailure | undefined>();
  let cutShortBy: TurnFailure | undefined;
  let endedOn: string | undefined;
  let failedCall: ModelReceipt | undefined;
  let lastUuid: string | undefined;
  let contextTokens: number | undefined;
  let [toolCalls, pauses] = [0, 0];
  /** Calls that were still waiting for a verdict when the turn ended, and so never ran. */
  let undecided = 0;
  let open = true;
  let sending = Promise.resolve();
  /** Whether all progress so far is stored. If some is not, the transcript has run ahead of the stored one. */
  let isStored = Promise.resolve(true);

  using timers = new DisposableStack();
  const deadline = timers.use(startCountdown(request.deadlineMs, () => cutShort({ kind: "deadline" })));

  const openAnswer = (messageId = "") => (answers.get(messageId)?.isComplete ? undefined : answers.get(messageId));

  function end(failure?: TurnFailure): void {
    if (!open) return;
    open = false;
    const unfinished = openAnswer(tasks.messageId);
    unfinished?.parts.push(...recorder.take());
    endedOn = unfinished?.messageId;
    ended.resolve(failure && (cutShortBy ?? failure));
  }

  function cutShort(reason: TurnFailure): void {
    if (!open || cutShortBy) return;
    cutShortBy = reason;
    resident.write({ type: "control_request", request_id: randomUUID(), request: { subtype: "interrupt" } });
    timers.use(startCountdown(INTERRUPT_GRACE_MS, () => end(reason)));
  }

  function send(messageId: string, content: ContentBlock[] | string, waitsItsTurn = false): void {
    if (!open || cutShortBy) return;
    const uuid = randomUUID();
    unanswered.set(uuid, messageId);
    if (!answers.has(messageId)) answers.set(messageId, { messageId, parts: [], isComplete: false });
    resident.say(content, { uuid, ...(waitsItsTurn && { priority: "later" }) });
  }

  function onResult(result: Result): boolean {
    const messageIds = result.user_message_uuids.flatMap((uuid) => unanswered.get(uuid) ?? []);
    const answer = openAnswer(tasks.messageId) ?? openAnswer(messageIds[0]);
    if (!answer && !result.startup_failure_reason) return false;
    if (!answer || hasFailed(result)) {
      end(classify(result, failedCall));
      return true;
    }
    answer.parts.push(...recorder.take());
    if (request.input.kind === "compact" && result.result) answer.parts = [{ kind: "text", text: result.result }];
    for (const uuid of result.user_message_uuids) unanswered.delete(uuid);
    for (const messageId of messageIds.filter((id) => id !== answer.messageId))
      answers.set(messageId, { messageId, parts: [], isComplete: true, joined: answer.messageId });
    if (result.stop_reason === "pause_turn" && ++pauses <= MAX_PAUSES) send(answer.messageId, [textBlock(GO_ON)]);
    answer.isComplete = !tasks.isAwaitedBy(answer.messageId) && ![...unanswered.values()].includes(answer.messageId);

    if (answers.values().every(({ isComplete }) => isComplete)) end();
    // Without subagents at work, the CLI's next turn or its word that it is idle follows at once.
    else if (unanswered.size === 0 && tasks.hasSubagents()) storeProgress();
    return true;
  }

  function onIdle(): void {
    if (unanswered.size > 0) return;
    if (!cutShortBy) for (const answer of answers.values()) answer.isComplete = true;
    end(cutShortBy);
  }

  async function progressOf(handed: Answer[]): Promise<TurnProgress> {
    const checkpoint = await resident.transcript.checkpoint(resident.lastWords === undefined ? lastUuid : undefined);
    return { answers: handed, checkpoint, contextTokens };
  }

  /** Has all that Claude has said so far stored, while it waits for its subagents. */
  function storeProgress(): void {
    // The turn is its own message's, so that stays open while any message in it waits for subagents.
    own.isComplete = false;
    const handed = [...answers.values()].map((answer) => ({ ...answer, parts: answer.parts.splice(0) }));
    for (const { messageId, isComplete } of handed) if (isComplete) answers.delete(messageId);
    deadline.reset();
    isStored = isStored
      .then(async (isSo) => {
        if (isSo) await request.onWaiting(await progressOf(handed));
        return isSo;
      })
      .catch(() => {
        cutShort({ kind: "interrupted" });
        return false;
      });
  }

  function onOutput(output: Output, events: ClaudeEvent[]): boolean {
    if (!open) return false;
    const answering = openAnswer(tasks.messageId)?.messageId;
    for (const event of events) {
      const isAboutAnswer = ["delta", "text", "so_far"].includes(event.kind);
      if (answering || !isAboutAnswer) request.onEvent(event, answering);
      if (event.kind === "tool") toolCalls++;
    }
    contextTokens = contextTokensIn(output) ?? contextTokens;
    if (output.type === "command_lifecycle" && output.state === "started" && !answering) {
      tasks.messageId = unanswered.get(output.command_uuid) ?? tasks.messageId;
      // The message may have joined a turn that the CLI began for an earlier one.
      const parts = recorder.soFar();
      if (parts.length > 0) request.onEvent({ kind: "so_far", parts }, tasks.messageId);
    } else if (output.type === "assistant") {
      if (!output.parent_tool_use_id && request.input.kind === "message") lastUuid = output.uuid;
      // While Claude only waits, the time limit is on the silence of its subagents.
      if (output.parent_tool_use_id && tasks.messageId === undefined) deadline.reset();
    } else if (output.type === "system" && output.state === "idle") {
      onIdle();
    }
    return output.type === "result" && onResult(output);
  }

  resident.request = request;
  resident.listener = {
    onOutput,
    onModelCall(receipt) {
      if (receipt.error !== undefined || receipt.status !== 200) failedCall = receipt;
    },
    onQuestions(count) {
      if (!cutShortBy) undecided = count;
      deadline.setPaused(count > 0);
    },
    onExit: (lastWords) =>
      end({ kind: resident.diedAtStart ? "cannot-start" : "crashed", detail: oneLine(lastWords, 240) }),
  };
  if (resident.lastWords !== undefined) resident.listener.onExit(resident.lastWords);
  controls.interrupted.addEventListener("abort", () => cutShort({ kind: "interrupted" }));
  send(request.messageId, content);
  controls.onMessage((messageId, input) => {
    // A message that cannot be composed stays unanswered, and so gets a turn of its own.
    sending = sending
      .then(async () => send(messageId, await contentOf(input), input.kind === "message" && !input.steers))
      .catch(() => {});
  });

  const failure = await ended.promise;
  resident.listener = undefined;
  // A stop must also end the commands that the turn left running, and must not wait for the transcript.
  if (failure?.kind === "interrupted" || failure?.kind === "deadline") await resident.kill();
  if (!(await isStored)) return { answers: [], failure: { kind: "interrupted" }, usedTools: true, clean: false };
  const progress = await progressOf([...answers.values()]);
  return {
    ...progress,
    failure,
    endedOn,
    usedTools: toolCalls > undecided,
    clean: !failure && !cutShortBy && progress.checkpoint !== undefined,
  };
}
