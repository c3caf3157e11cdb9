import { setTimeout as sleep } from "node:timers/promises";
import * as real from "../../src/claude/runner.ts";

const CALL = { model: "claude-sonnet-4-5", maxTokens: 32_000, requestBytes: 45_000, maxWebSearches: 0 };
const USAGE = { inputTokens: 1000, outputTokens: 10, cacheReadTokens: 0, cacheWriteTokens: 0, cacheWrite1hTokens: 0 };
/** About what a short exchange adds to a transcript. */
const TRANSCRIPT = Buffer.alloc(2000, "x");

/** A runner that has no process. Its turn asks of the database what a real one with one model call does. */
export const createRunner = (deps) => ({
  ...real.createRunner(deps),
  run: (request) => ({ outcome: answer(request), add() {}, withdraw() {}, interrupt() {} }),
});

async function answer({ messageId, session, input, gateway, onEvent }) {
  const admission = await gateway.admit(CALL, new AbortController().signal);
  const text = `echo: ${input.text}`;
  onEvent({ kind: "init", sessionId: session.id }, messageId);
  await sleep(Number(/^SLEEP (\d+)/.exec(input.text)?.[1] ?? 0));
  onEvent({ kind: "delta", text, begins: true }, messageId);
  await admission.book({ usage: { ...USAGE, iterations: [], webSearches: 0 } });
  return {
    answers: [{ messageId, parts: [{ kind: "text", text, isLast: true }], isComplete: true }],
    checkpoint: { sessionId: session.id, offset: session.bytes, bytes: TRANSCRIPT },
    usedTools: false,
  };
}
