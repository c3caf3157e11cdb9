import { messageOf } from "../model/errors.ts";
import type { GatewayServices, ModelReceipt } from "../model/gateway.ts";
import type { Log } from "../model/log.ts";
import type { Sandbox, SandboxProcess } from "../model/sandbox.ts";
import type { TurnRequest, Verdict } from "../model/turn.ts";
import { createTranslator } from "./events.ts";
import type { Folders } from "./folders.ts";
import { prepareLaunch } from "./launch.ts";
import { type Output, readOutput } from "./output.ts";
import { restoreTranscript, type Transcript } from "./transcript.ts";

/** The turn that a process is running. */
interface Listener {
  /** Returns true to claim a result. One that nobody claims is an afterword. */
  onOutput(output: Output): boolean;
  onModelCall(receipt: ModelReceipt): void;
  /** How many tool calls are waiting for a verdict. */
  onQuestions(count: number): void;
  onExit(lastWords: string): void;
}

/** What a process needs from a request, in a turn and between turns. */
export type Standing = Omit<TurnRequest, "messageId" | "input" | "deadlineMs">;

/** One sandboxed `claude`, which serves one session from turn to turn. */
export interface Resident {
  sessionId: string;
  transcript: Transcript;
  inbox: { outside: string; inside: string };
  /** The latest turn's request. Background work goes on in its name. */
  request: Standing;
  listener?: Listener;
  backgroundTasks: number;
  /** Whether an MCP server failed to connect. The CLI tries only at its start. */
  lacksTools: boolean;
  /** Set once the process has gone. */
  lastWords?: string;
  write(line: object): void;
  readFile: SandboxProcess["readFile"];
  review: SandboxProcess["review"];
  /** Ends the process. Its transcript can still be read. */
  kill(): Promise<void>;
  /** Ends the process and removes its session folder. */
  dispose(): Promise<void>;
}

export interface ResidentDeps {
  sandbox: Sandbox;
  folders: Folders;
  program(): string;
  log: Log;
}

/** Starts Claude from a session's checkpoint. Nothing if that checkpoint is not whole. */
export async function startResident(deps: ResidentDeps, request: Standing): Promise<Resident | undefined> {
  const folders = await deps.folders.prepare(request.agent, request.threadId);
  await using cleanUp = new AsyncDisposableStack();
  cleanUp.defer(() => deps.folders.removeSession(folders).catch((err) => deps.log.warn({ err }, "folder left behind")));

  const transcript = await restoreTranscript(folders.session, request.session);
  if (!transcript) return undefined;
  cleanUp.defer(transcript.close);

  let resident: Resident | undefined;
  const child = await deps.sandbox.start({
    confinement: request.agent,
    folders,
    gateway: followLatest(() => resident ?? { request }),
    program: deps.program(),
    launch: (inside) => prepareLaunch(request, folders.session, inside),
  });
  cleanUp.defer(child.kill);
  // A write to a process that has died is reported by its exit.
  child.stdin.on("error", () => {});

  const owned = cleanUp.move();
  let disposed: Promise<void> | undefined;
  resident = {
    sessionId: request.session.id,
    transcript,
    inbox: { outside: folders.inbox, inside: child.inside.inbox },
    request,
    backgroundTasks: 0,
    lacksTools: false,
    write: (line) => void child.stdin.write(`${JSON.stringify(line)}\n`),
    kill: () => child.kill().then(() => gone),
    dispose: () => (disposed ??= owned.disposeAsync()),
    readFile: child.readFile,
    review: child.review,
  };
  const gone = attend(resident, child);
  return resident;
}

async function attend(resident: Resident, child: SandboxProcess): Promise<void> {
  const fault = await follow(resident, readOutput(child.stdout)).catch(messageOf);
  if (fault) await child.kill();
  const { code, stderr } = await child.exited;
  resident.lastWords = fault ?? (stderr.trim() || `it exited with ${code ?? "a signal"}`);
  if (resident.backgroundTasks > 0) resident.request.onBackground("lost");
  resident.backgroundTasks = 0;
  resident.listener?.onExit(resident.lastWords);
}

/** A gateway lasts as long as its process, but serves it on behalf of whichever turn came last. */
function followLatest(latest: () => Pick<Resident, "request" | "listener">): GatewayServices {
  const services = () => latest().request.gateway;
  const toolServer = (name: string) => async (call: Request) =>
    (await services().toolServers[name]?.(call)) ?? new Response(null, { status: 404 });
  return {
    toolServers: Object.fromEntries(Object.keys(services().toolServers).map((name) => [name, toolServer(name)])),
    remoteServers: services().remoteServers,
    onRefused: (target, reason) => services().onRefused(target, reason),
    async admit(call, signal) {
      const admission = await services().admit(call, signal);
      if ("refused" in admission) return admission;
      return {
        credential: admission.credential,
        settle(receipt) {
          latest().listener?.onModelCall(receipt);
          return admission.settle(receipt);
        },
      };
    },
  };
}

/** Reads all that the process prints, in turns and between them. */
async function follow(resident: Resident, outputs: AsyncIterable<Output>): Promise<undefined> {
  const translate = createTranslator();
  const questions = new Map<string, AbortController>();
  try {
    for await (const output of outputs) {
      for (const event of translate(output)) {
        if (output.type === "system" && output.subtype === "init" && event.kind === "warning")
          resident.lacksTools = true;
        if (resident.listener || event.kind.startsWith("tool")) resident.request.onEvent(event);
      }
      const claimed = resident.listener?.onOutput(output);
      if (output.type === "result" && !claimed && !output.is_error && output.result) {
        resident.request.onAfterword(output.result);
      } else if (output.type === "system" && output.tasks) {
        const hadTasks = resident.backgroundTasks > 0;
        resident.backgroundTasks = output.tasks.length;
        if (hadTasks !== output.tasks.length > 0) resident.request.onBackground(hadTasks ? "done" : "running");
      } else if (output.type === "control_request") {
        void answer(resident, output, questions);
      } else if (output.type === "control_cancel_request") {
        questions.get(output.request_id)?.abort();
      }
    }
  } finally {
    for (const question of questions.values()) question.abort();
  }
}

async function answer(
  resident: Resident,
  { request_id, request: { subtype, tool_name: tool, input } }: Extract<Output, { type: "control_request" }>,
  questions: Map<string, AbortController>,
): Promise<void> {
  const respond = (response: object) =>
    resident.write({ type: "control_response", response: { request_id, ...response } });
  if (subtype !== "can_use_tool" || !tool) return respond({ subtype: "error", error: `${subtype} is not supported` });

  const question = new AbortController();
  questions.set(request_id, question);
  resident.listener?.onQuestions(questions.size);
  const verdict = await resident.request
    .decide({ tool, input }, question.signal)
    .catch((error): Verdict => ({ allow: false, reason: messageOf(error) }));
  questions.delete(request_id);
  resident.listener?.onQuestions(questions.size);
  if (question.signal.aborted) return;
  respond({
    subtype: "success",
    response: verdict.allow
      ? { behavior: "allow", updatedInput: verdict.input }
      : { behavior: "deny", message: verdict.reason },
  });
}
