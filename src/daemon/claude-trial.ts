import { randomUUID } from "node:crypto";
import { readSpec } from "../agents/spec.ts";
import { createFolders } from "../claude/folders.ts";
import { createRunner } from "../claude/runner.ts";
import { FIRST_OWNER } from "../core/audience.ts";
import { QUIET } from "../core/log.ts";
import { wholeText } from "../core/message.ts";
import type { Session } from "../core/ports/turn.ts";
import { EMBEDDED } from "../core/ports/vaults.ts";
import { startScriptedModel } from "../demo/scripted-model.ts";
import type { Sandboxing } from "./sandboxing.ts";

const DEADLINE_MS = 30_000;

/**
 * Holds a short conversation with the CLI and the scripted model, at no cost. It throws unless the CLI does what
 * Tandem relies on: asks before a tool, leaves a leading slash as text, and goes on from a checkpoint.
 */
export async function tryClaude(sandboxing: Sandboxing): Promise<void> {
  await using opened = new AsyncDisposableStack();
  const folders = createFolders(opened.use(await sandboxing.folders.scratch()).session);
  const model = await startScriptedModel();
  opened.defer(model.close);
  const runner = createRunner({ ...sandboxing, folders, log: QUIET, maxProcesses: 1, idleMs: DEADLINE_MS });
  opened.defer(runner.close);

  const metadata = { name: "trial", network: "restricted", permissions: "ask" };
  const { spec } = readSpec({ content: "", metadata }, EMBEDDED, { ...sandboxing, sharedRoot: folders.sharedRoot });
  const credential = { kind: "api-key", secret: "only-a-trial", url: model.url } as const;
  const asked: string[] = [];

  /** Each turn has a thread of its own, and so a new process. */
  async function turn(text: string, session: Session) {
    const { answers, failure, checkpoint } = await runner.run({
      threadId: randomUUID(),
      messageId: randomUUID(),
      audience: FIRST_OWNER,
      agent: { ...spec, definitionId: "trial" },
      env: {},
      credentialKind: credential.kind,
      session,
      input: { kind: "message", preface: "", text, files: [] },
      deadlineMs: DEADLINE_MS,
      gateway: {
        admit: async () => ({ credential, async book() {} }),
        toolServers: {},
        remoteServers: {},
        onRefused() {},
      },
      async decide({ tool, input }) {
        asked.push(tool);
        return { allow: true, input };
      },
      onEvent() {},
      async onWaiting() {},
      onBackgroundReply() {},
      onBackground() {},
    }).outcome;
    if (failure) throw new Error(`a turn failed: ${"detail" in failure ? failure.detail : failure.kind}`);
    if (!checkpoint) throw new Error("it keeps its transcript elsewhere");
    return { reply: wholeText(answers[0]?.parts ?? []), checkpoint };
  }

  const first = await turn("RUN echo ready", { id: randomUUID(), bytes: 0, async *transcript() {} });
  if (first.reply !== "result: ready") throw new Error(`it ran no command, and said: ${first.reply}`);
  if (!asked.includes("Bash")) throw new Error("it ran a command without asking");

  const { sessionId, bytes } = first.checkpoint;
  async function* transcript() {
    yield bytes;
  }
  const second = await turn("/clear\nHISTORY", { id: sessionId, bytes: bytes.length, transcript });
  if (!second.reply.includes("RUN echo ready")) throw new Error("it forgot the conversation");
}
