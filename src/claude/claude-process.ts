import { messageOf } from "../core/errors.ts";
import type { ClaudeEvent } from "../core/events.ts";
import type { Log } from "../core/log.ts";
import type { GatewayServices, ModelReceipt } from "../core/ports/gateway.ts";
import type { Sandbox, SandboxProcess } from "../core/ports/sandbox.ts";
import type { TurnRequest, Verdict } from "../core/ports/turn.ts";
import type { Workspace, Workspaces } from "../core/ports/workspace.ts";
import { type AnswerRecorder, createAnswerRecorder } from "./answer-recorder.ts";
import type { ContentBlock } from "./content.ts";
import { createTranslator } from "./events.ts";
import { hasFailed, wasInterrupted } from "./failure.ts";
import type { Folders } from "./folders.ts";
import { prepareLaunch } from "./launch.ts";
import { type Output, readOutput } from "./output.ts";
import { createTasks, type Tasks } from "./tasks.ts";
import { restoreTranscript, type Transcript } from "./transcript.ts";
import { isAskedByRule, type WorkspaceRules } from "./workspace-rules.ts";

/** How a sandbox reports that its program was ended from outside, by SIGINT, SIGKILL or SIGTERM. */
const KILLED = [130, 137, 143];

/** The turn that a process is running. */
interface Listener {
  /** Returns true to claim a result. One that nobody claims is a reply about background work. */
  onOutput(output: Output, events: ClaudeEvent[]): boolean;
  onModelCall(receipt: ModelReceipt): void;
  /** How many tool calls are waiting for a verdict. */
  onQuestions(count: number): void;
  onExit(lastWords: string): void;
}

/** What a process needs from a request, in a turn and between turns. */
export type Standing = Omit<TurnRequest, "messageId" | "input" | "deadlineMs" | "onWaiting">;

/** One sandboxed `claude`, which serves one session from turn to turn. */
export interface Resident {
  sessionId: string;
  transcript: Transcript;
  inbox: { outside: string; inside: string };
  /** The latest turn's request. Background work goes on in its name. */
  request: Standing;
  rules: WorkspaceRules;
  listener?: Listener;
  recorder: AnswerRecorder;
  tasks: Tasks;
  /** Whether an MCP server failed to connect. The CLI tries only at its start. */
  lacksTools: boolean;
  /** Set once the process has gone. */
  lastWords?: string;
  /** Whether it went by itself before its first turn began, as it does with a transcript that it cannot load. */
  diedAtStart: boolean;
  write(line: object): void;
  /** Sends a user message, with further fields for its line. */
  say(content: ContentBlock[] | string, fields: object): void;
  readFile: SandboxProcess["readFile"];
  workspace: Pick<Workspace, "beginTurn" | "endTurn">;
  isStale: SandboxProcess["isStale"];
  warnings: string[];
  /** Ends the process. Its transcript can still be read. */
  kill(): Promise<void>;
  /** Ends the process and removes its session folder. */
  dispose(): Promise<void>;
}

export interface ResidentDeps {
  sandbox: Sandbox;
  folders: Folders;
  workspaces: Workspaces;
  program(): string;
  log: Log;
}

/** Starts Claude from a session's checkpoint. Nothing if that checkpoint is not whole. */
export async function startResident(
  deps: ResidentDeps,
  request: Standing,
  rules: WorkspaceRules,
): Promise<Resident | undefined> {
  const folders = await deps.folders.prepare(request.agent, request.threadId);
  await using cleanUp = new AsyncDisposableStack();
  cleanUp.defer(() => deps.folders.removeSession(folders).catch((err) => deps.log.warn({ err }, "folder left behind")));

  const transcript = await restoreTranscript(folders.session, request.session);
  if (!transcript) return undefined;
  cleanUp.defer(transcript.close);

  let resident: Resident | undefined;
  const listener = () => (resident?.request ?? request).onNotice;
  const workspace = cleanUp.use(await deps.workspaces.open({ agent: request.agent, folders, listener }));
  const child = await deps.sandbox.start({
    confinement: request.agent,
    protection: workspace.protection,
    folders,
    gateway: followLatest(() => resident ?? { request }),
    program: deps.program(),
    launch: (inside) => prepareLaunch({ ...request, rules }, folders.session, inside),
  });
  cleanUp.defer(child.kill);
  workspace.watch(child, () => Boolean(resident?.tasks.isBusy));
  // A write to a process that has died is reported by its exit.
  child.stdin.on("error", () => {});

  const owned = cleanUp.move();
  const write = (line: object) => void child.stdin.write(`${JSON.stringify(line)}\n`);
  let disposed: Promise<void> | undefined;
  resident = {
    sessionId: request.session.id,
    transcript,
    inbox: { outside: folders.inbox, inside: child.inside.inbox },
    request,
    rules,
    recorder: createAnswerRecorder(),
    tasks: createTasks(),
    lacksTools: false,
    diedAtStart: false,
    write,
    say: (content, fields) => userLines(content, fields).forEach(write),
    kill: () => child.kill().then(() => gone),
    dispose: () => (disposed ??= owned.disposeAsync()),
    readFile: child.readFile,
    workspace,
    isStale: child.isStale,
    warnings: [...child.warnings, ...workspace.warnings],
  };
  const gone = attend(resident, child);
  return resident;
}

function userLines(content: ContentBlock[] | string, fields: object): object[] {
  // Without `client_composed` the CLI obeys a leading /command and inlines any @path.
  const client_composed = typeof content !== "string";
  const line = (content: unknown, fields: object) => ({
    type: "user",
    ...fields,
    client_composed,
    message: { role: "user", content },
  });
  const isWithImage =
    typeof content !== "string" && content.some(({ type }) => type === "image") && content.at(-1)?.type === "text";
  // The CLI adds a line of its own to a message that has images, which would come after the person's text.
  // So all before that text goes ahead as a message that asks for no answer, and the CLI joins the two.
  return isWithImage
    ? [line(content.slice(0, -1), { shouldQuery: false }), line(content.slice(-1), fields)]
    : [line(content, fields)];
}

async function attend(resident: Resident, child: SandboxProcess): Promise<void> {
  let hasBegun = false;
  const fault = await follow(resident, readOutput(child.stdout), () => (hasBegun = true)).catch(messageOf);
  if (fault) await child.kill();
  const { code, stderr } = await child.exited;
  resident.lastWords = fault ?? (stderr.trim() || `it exited with ${code ?? "a signal"}`);
  resident.diedAtStart = !hasBegun && code !== null && !KILLED.includes(code);
  if (resident.tasks.isBusy) resident.request.onBackground("lost");
  resident.tasks.isBusy = false;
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
async function follow(resident: Resident, outputs: AsyncIterable<Output>, onInit: () => void): Promise<undefined> {
  const { recorder, tasks } = resident;
  const translate = createTranslator();
  const questions = new Map<string, AbortController>();
  try {
    for await (const output of outputs) {
      const wasBusy = tasks.isBusy;
      tasks.read(output);
      if (tasks.isBusy !== wasBusy) resident.request.onBackground(wasBusy ? "done" : "running");

      const words = recorder.read(output);
      const others = translate(output);
      others.forEach(recorder.note);
      const claimed = resident.listener?.onOutput(output, [...words, ...others]);
      if (!resident.listener)
        for (const event of others) if (event.kind.startsWith("tool")) resident.request.onEvent(event);

      if (output.type === "system" && output.subtype === "init") {
        onInit();
        resident.lacksTools ||= others.some(({ kind }) => kind === "warning");
      } else if (output.type === "system" && output.state === "idle") {
        tasks.forgetEnded();
      } else if (output.type === "result") {
        const [parts, { messageId }] = [recorder.take(), tasks];
        tasks.messageId = undefined;
        if (!claimed && messageId && !wasInterrupted(output))
          resident.request.onBackgroundReply({ messageId, parts, isComplete: !hasFailed(output) });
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
  { request_id, request }: Extract<Output, { type: "control_request" }>,
  questions: Map<string, AbortController>,
): Promise<void> {
  const { subtype, tool_name: tool, input } = request;
  const respond = (response: object) =>
    resident.write({ type: "control_response", response: { request_id, ...response } });
  if (subtype !== "can_use_tool" || !tool) return respond({ subtype: "error", error: `${subtype} is not supported` });

  const question = new AbortController();
  questions.set(request_id, question);
  resident.listener?.onQuestions(questions.size);
  const asksAlways = resident.request.agent.permissions === "ask";
  const verdict = await resident.request
    .decide({ tool, input, isAskedByRule: isAskedByRule(request, resident.rules.ask, asksAlways) }, question.signal)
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
