import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { ClaudeEvent } from "../core/events.ts";
import type { ModelReceipt } from "../core/ports/gateway.ts";
import {
  type Answer,
  endsProcess,
  type TurnFailure,
  type TurnInput,
  type TurnOutcome,
  type TurnProgress,
  type TurnRequest,
} from "../core/ports/turn.ts";
import { oneLine } from "../core/text.ts";
import { type ClaudeProcess, serveTurn } from "./claude-process.ts";
import { callsCustomCommand, withSafeMentions } from "./commands.ts";
import { type ContentBlock, composeContent, goOnWith } from "./content.ts";
import { classify, hasFailed } from "./failure.ts";
import { createOpenAnswers, type OpenAnswer } from "./open-answers.ts";
import { contextTokensIn, type Output, type Result } from "./output.ts";

/** An interrupt takes about 50 ms. A process that needs much longer is killed. */
const INTERRUPT_GRACE_MS = 600;
const MAX_PAUSES = 10;
/** While subagents are at work, a passing fault is retried in the same process, since they would end with it. */
const RETRY_MS = [1000, 2000, 4000, 8000, 16_000, 32_000];
const TRANSIENT: TurnFailure["kind"][] = ["overloaded", "server-error", "unreachable"];

interface Content {
  content: ContentBlock[] | string;
  /** Whether the CLI is to expand the last block as a slash command. */
  isCommand?: boolean;
}

async function contentOf(input: TurnInput, claude: ClaudeProcess, { agent }: TurnRequest): Promise<Content> {
  if (input.kind === "compact") return { content: "/compact" };
  const isCommand = input.isTyped && (await callsCustomCommand(input.text, claude.ask));
  const text = isCommand ? withSafeMentions(input.text, agent, claude.rules.ask) : input.text;
  return { content: await composeContent({ ...input, text }, claude.inbox), isCommand };
}

export const unlessAborted = <Result>(work: Promise<Result>, signal: AbortSignal) =>
  Promise.race([work, signal.aborted ? undefined : once(signal, "abort").then(() => undefined)]);

/** How the caller reaches a turn, also before its process has started. */
export interface Controls {
  interrupted: AbortSignal;
  /** Hands over the further messages that have come so far, and each later one. One with no input is taken back. */
  onMessage(send: (messageId: string, input?: TurnInput) => void): void;
}

/**
 * Runs one turn: until its message and all that joined it are answered, and Claude has reported on the subagents that
 * it started for them. That can take several turns of the CLI. `clean` says whether the process is fit for the next.
 */
export async function driveTurn(
  claude: ClaudeProcess,
  request: TurnRequest,
  controls: Controls,
): Promise<TurnOutcome & { clean: boolean }> {
  const { tasks, recorder } = claude;
  const content = await unlessAborted(contentOf(request.input, claude, request), controls.interrupted);
  if (!content || controls.interrupted.aborted)
    return { answers: [], failure: { kind: "interrupted" }, usedTools: false, clean: false };

  const answers = createOpenAnswers(tasks, request.messageId);
  const inputs = new Map([[request.messageId, request.input]]);
  const withdrawn = new Set<string>();
  const ended = Promise.withResolvers<TurnFailure | undefined>();
  let cutShortBy: TurnFailure | undefined;
  let endedOn: string | undefined;
  const failedCalls: ModelReceipt[] = [];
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

  function end(failure?: TurnFailure, answer = answers.find(tasks.messageId)): void {
    if (!open) return;
    open = false;
    answer?.parts.push(...recorder.take());
    endedOn = answer?.messageId;
    ended.resolve(failure && (cutShortBy ?? failure));
  }

  function cutShort(reason: TurnFailure): void {
    if (!open || cutShortBy) return;
    cutShortBy = reason;
    claude.write({ type: "control_request", request_id: randomUUID(), request: { subtype: "interrupt" } });
    timers.use(startCountdown(INTERRUPT_GRACE_MS, () => end(reason)));
  }

  function send(messageId: string, { content, isCommand }: Content, waitsItsTurn = false): void {
    if (!open || cutShortBy) return;
    const uuid = randomUUID();
    answers.sent(uuid, messageId);
    claude.say(content, {
      uuid,
      ...(waitsItsTurn && { priority: "later" }),
      ...(isCommand && { client_composed: false }),
    });
  }

  /** The CLI reports the message as cancelled, unless Claude has read it. One that it answers by itself is cut short. */
  function withdraw(messageId: string): void {
    const message_uuid = answers.uuidOf(messageId);
    if (!open || !message_uuid) return;
    withdrawn.add(message_uuid);
    const request = { subtype: "cancel_async_message", message_uuid };
    if (tasks.messageId === messageId) cutShort({ kind: "interrupted" });
    else claude.write({ type: "control_request", request_id: randomUUID(), request });
  }

  /** For an answer that the API has paused, which the CLI does not resume, and for one that met a passing fault. */
  function goOn({ messageId }: OpenAnswer): void {
    send(messageId, { content: goOnWith(inputs.get(messageId)) }, true);
  }

  function retryLater(answer: OpenAnswer): void {
    const afterMs = RETRY_MS[answer.retries++];
    // Claude may have gone on by itself meanwhile, when another subagent ended.
    const retry = () => answer.failure && tasks.messageId !== answer.messageId && goOn(answer);
    if (afterMs !== undefined) timers.use(startCountdown(afterMs, retry));
  }

  function onResult(result: Result): boolean {
    const uuids = result.user_message_uuids;
    const answer = answers.find(tasks.messageId) ?? answers.find(answers.messageOf(uuids[0]));
    if (!answer && !result.startup_failure_reason) return false;
    const failure = hasFailed(result) ? classify(result, failedCalls) : undefined;
    if (!answer || (failure && (endsProcess(failure) || !tasks.hasSubagents()))) {
      end(failure, answer);
      return true;
    }
    const said = recorder.take();
    // The CLI's words stand in for Claude's, less the copy of the prompt with which it ends them.
    const objection =
      result.prompt_ending?.kind === "blocked_by_hook" && result.result?.split("\n\nOriginal prompt:")[0];
    const summary = request.input.kind === "compact" ? result.result : objection;
    const isPaused = result.stop_reason === "pause_turn" && ++pauses <= MAX_PAUSES;
    answers.record(answer, uuids, summary ? [{ kind: "text", text: summary }] : said, { failure, isPaused });
    if (isPaused) goOn(answer);
    if (failure && TRANSIENT.includes(failure.kind)) retryLater(answer);

    if (answers.areComplete()) end();
    // Without subagents at work, the CLI's next turn or its word that it is idle follows at once.
    else if (!answers.hasUnanswered() && tasks.hasSubagents()) storeProgress();
    return true;
  }

  function onIdle(): void {
    if (answers.hasUnanswered()) return;
    const failed = cutShortBy ? undefined : answers.finish();
    end(cutShortBy ?? failed?.failure, failed);
  }

  async function progressOf(taken: Answer[]): Promise<TurnProgress> {
    const checkpoint = await claude.transcript.checkpoint(claude.exitReason === undefined ? lastUuid : undefined);
    return { answers: taken, checkpoint, contextTokens };
  }

  /** Has all that Claude has said so far stored, while it waits for its subagents. */
  function storeProgress(): void {
    const taken = answers.take();
    deadline.reset();
    isStored = isStored
      .then(async (wasStored) => {
        if (wasStored) {
          const progress = await progressOf(taken);
          await request.onWaiting(progress, { hasGoneOn: answers.find(tasks.messageId) !== undefined });
        }
        return wasStored;
      })
      .catch(() => {
        cutShort({ kind: "interrupted" });
        return false;
      });
  }

  function onMessageState(uuid: string, state: string): void {
    if (state === "started" && !answers.find(tasks.messageId)) {
      tasks.messageId = answers.messageOf(uuid) ?? tasks.messageId;
      // The message may have joined a turn that the CLI began for an earlier one.
      const parts = recorder.soFar();
      if (parts.length > 0) request.onEvent({ kind: "so_far", parts }, tasks.messageId);
      if (withdrawn.has(uuid)) cutShort({ kind: "interrupted" });
    } else if (state === "cancelled" && withdrawn.has(uuid) && !cutShortBy) {
      answers.forget(uuid);
      if (answers.areComplete()) end();
    }
  }

  function onOutput(output: Output, events: ClaudeEvent[]): boolean {
    if (!open) return false;
    const answering = answers.find(tasks.messageId)?.messageId;
    for (const event of events) {
      const isAboutAnswer = ["delta", "text", "so_far"].includes(event.kind);
      if (answering || !isAboutAnswer) request.onEvent(event, answering);
      if (event.kind === "tool") toolCalls++;
    }
    contextTokens = contextTokensIn(output) ?? contextTokens;
    if (output.type === "command_lifecycle") {
      onMessageState(output.command_uuid, output.state);
    } else if (output.type === "assistant") {
      if (!output.parent_tool_use_id && request.input.kind === "message") lastUuid = output.uuid;
      // While Claude only waits, the time limit is on the silence of its subagents.
      if (output.parent_tool_use_id && tasks.messageId === undefined) deadline.reset();
    } else if (output.type === "system" && output.state === "idle") {
      onIdle();
    }
    return output.type === "result" && onResult(output);
  }

  serveTurn(claude, request);
  claude.listener = {
    onOutput,
    onModelCall(receipt) {
      if (receipt.error !== undefined || receipt.status !== 200) failedCalls.push(receipt);
    },
    onQuestions(count) {
      if (!cutShortBy) undecided = count;
      deadline.setPaused(count > 0);
    },
    onExit(exitReason) {
      if (claude.passedCap) end({ kind: "cap", ...claude.passedCap });
      else end({ kind: claude.diedAtStart ? "cannot-start" : "crashed", detail: oneLine(exitReason, 240) });
    },
  };
  if (claude.exitReason !== undefined) claude.listener.onExit(claude.exitReason);
  controls.interrupted.addEventListener("abort", () => cutShort({ kind: "interrupted" }));
  send(request.messageId, content);
  controls.onMessage((messageId, input) => {
    if (!input) {
      sending = sending.then(() => withdraw(messageId));
      return;
    }
    inputs.set(messageId, input);
    if (tasks.messageId === undefined) deadline.reset();
    // A message that cannot be composed stays unanswered, and so gets a turn of its own.
    sending = sending
      .then(async () =>
        send(messageId, await contentOf(input, claude, request), input.kind === "message" && !input.steers),
      )
      .catch(() => {});
  });

  const failure = await ended.promise;
  claude.listener = undefined;
  // A stop must also end the commands that the turn left running, and must not wait for the transcript.
  if (failure?.kind === "interrupted" || failure?.kind === "deadline") await claude.kill();
  if (!(await isStored)) return { answers: [], failure: { kind: "interrupted" }, usedTools: true, clean: false };
  const progress = await progressOf(answers.take());
  return {
    ...progress,
    failure,
    endedOn,
    usedTools: toolCalls > undecided,
    clean: !failure && !cutShortBy && progress.checkpoint !== undefined,
  };
}

/** A timer that can be paused. It starts running. */
function startCountdown(ms: number, onEnd: () => void) {
  let left = ms;
  let running: { since: number; timer: NodeJS.Timeout } | undefined;

  function setPaused(paused: boolean): void {
    if (paused && running) {
      clearTimeout(running.timer);
      left -= performance.now() - running.since;
      running = undefined;
    } else if (!paused && !running) {
      running = { since: performance.now(), timer: setTimeout(onEnd, Math.max(0, left)) };
    }
  }

  /** Gives it the whole time again. A paused one stays paused. */
  function reset(): void {
    const wasPaused = !running;
    setPaused(true);
    left = ms;
    setPaused(wasPaused);
  }

  setPaused(false);
  return { setPaused, reset, [Symbol.dispose]: () => setPaused(true) };
}
