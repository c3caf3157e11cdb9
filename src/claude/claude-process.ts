import { randomUUID } from "node:crypto";
import type { Agent } from "../core/agent.ts";
import type { PassedCap } from "../core/caps.ts";
import { messageOf } from "../core/errors.ts";
import type { ClaudeEvent } from "../core/events.ts";
import type { Log } from "../core/log.ts";
import type { GatewayServices, ModelReceipt } from "../core/ports/gateway.ts";
import type { Sandbox, SandboxProcess } from "../core/ports/sandbox.ts";
import type { TurnRequest, Verdict } from "../core/ports/turn.ts";
import type { Workspace, Workspaces } from "../core/ports/workspace.ts";
import type { ProjectTools } from "../core/project-tools.ts";
import { wordReason } from "../core/reasons.ts";
import { QUESTION_TOOL, TOOL_SERVER } from "../core/tools.ts";
import { type AnswerRecorder, createAnswerRecorder } from "./answer-recorder.ts";
import { isAskedByRule } from "./asked-by-rule.ts";
import type { ContentBlock } from "./content.ts";
import { hasFailed, wasInterrupted } from "./failure.ts";
import type { Folders } from "./folders.ts";
import { type McpServerWatch, watchMcpServers } from "./mcp-servers.ts";
import { createTranslator, type Output, readOutput } from "./output.ts";
import { createWatchdog, type Watchdog } from "./pool/watchdog.ts";
import { protectScripts } from "./start/extensions.ts";
import { permissionSettings, prepareLaunch } from "./start/launch.ts";
import { runSetup } from "./start/setup-command.ts";
import type { ProcessRules } from "./start/workspace-rules.ts";
import { createTasks, type Tasks } from "./tasks.ts";
import { restoreTranscript, type Transcript } from "./transcript.ts";
import { type ServerWatch, watchWebServers } from "./web-servers.ts";

/** How a sandbox reports that its program was ended from outside, by SIGINT, SIGKILL or SIGTERM. */
const KILLED = [130, 137, 143];

/** The CLI answers once its MCP servers have started, for which it allows 30 seconds. */
const ANSWER_MS = 60_000;

type OnAnswer = (requestId: string, response: unknown) => void;

/** The turn that a process is running. */
interface Listener {
  /** Returns true to claim a result. One that nobody claims is a reply about background work. */
  onOutput(output: Output, events: ClaudeEvent[]): boolean;
  onModelCall(receipt: ModelReceipt): void;
  /** How many tool calls are waiting for a verdict. */
  onQuestions(count: number): void;
  onExit(exitReason: string): void;
}

/** What a process needs from a request, in a turn and between turns. */
export type ProcessRequest = Omit<TurnRequest, "messageId" | "input" | "deadlineMs" | "onWaiting"> & {
  /** Ends a setup command. */
  interrupted?: AbortSignal;
};

/** One sandboxed `claude`, which serves one session from turn to turn. */
export interface ClaudeProcess {
  sessionId: string;
  transcript: Transcript;
  inbox: { outside: string; inside: string };
  /** The latest turn's request. Background work goes on in its name. */
  request: ProcessRequest;
  rules: ProcessRules;
  /** The folder that it starts in, as it sees that. */
  cwd: string;
  /** Whether the CLI puts every call to Tandem, whatever a skill or a subagent allows itself. */
  asksAlways: boolean;
  /** Whether planning changes which plugins it may load, so that it cannot serve both kinds of turn. */
  dependsOnPlanning: boolean;
  listener?: Listener;
  recorder: AnswerRecorder;
  tasks: Tasks;
  servers: ServerWatch;
  watchdog: Watchdog;
  /** Set if it was ended because it had frozen, with what had. */
  frozen?: string;
  /** Whether it has background tasks or web servers, for whose sake it is kept. */
  hasBackground: boolean;
  /** Absent if it has no MCP servers but Tandem's own. */
  mcpServers?: McpServerWatch;
  /** Whether Tandem's own tools or a plugin failed to load. The CLI tries only at its start. */
  lacksTools: boolean;
  /** Set once the process has gone. */
  exitReason?: string;
  passedCap?: PassedCap;
  /** Whether it went by itself before its first turn began, as it does with a transcript that it cannot load. */
  diedAtStart: boolean;
  write(line: object): void;
  /** Sends a control request, and gives its answer. Undefined if none comes. */
  ask(subtype: string, fields?: object): Promise<unknown>;
  /** Sends a user message, with further fields for its line. */
  say(content: ContentBlock[] | string, fields: object): void;
  readFile: SandboxProcess["readFile"];
  workspace: Pick<Workspace, "beginTurn" | "endTurn" | "writable" | "takeRemarks">;
  /** Why the setup command has failed, until a turn has told Claude. */
  setupFault?: string;
  isStale: SandboxProcess["isStale"];
  hasOtherProcesses: SandboxProcess["hasOtherProcesses"];
  warnings: string[];
  /** Ends the process. Its transcript can still be read. */
  kill(): Promise<void>;
  /** Ends the process and removes its session folder. */
  dispose(): Promise<void>;
}

export interface ClaudeProcessDeps {
  sandbox: Sandbox;
  folders: Folders;
  workspaces: Workspaces;
  program(): Promise<string>;
  readProjectTools(agent: Agent, copy?: string): ProjectTools;
  log: Log;
}

/** Starts Claude from a session's checkpoint. Nothing if that checkpoint is not whole. */
export async function startClaudeProcess(
  deps: ClaudeProcessDeps,
  request: ProcessRequest,
  ownersRules: ProcessRules,
): Promise<ClaudeProcess | undefined> {
  const folders = await deps.folders.prepare(request.agent, request.threadId, request.audience);
  await using cleanUp = new AsyncDisposableStack();
  cleanUp.defer(() => deps.folders.removeSession(folders).catch((err) => deps.log.warn({ err }, "folder left behind")));

  const transcript = await restoreTranscript(folders, request.session);
  if (!transcript) return undefined;
  cleanUp.defer(transcript.close);

  let claude: ClaudeProcess | undefined;
  const listener = () => (claude?.request ?? request).onNotice;
  const workspace = cleanUp.use(await deps.workspaces.open({ ...request, folders, listener }));
  const setupFault = await runSetup(deps, request, workspace, { folders, gateway: request.gateway });
  if (setupFault) request.onNotice?.(setupFault);
  const copy = workspace.protection.workspaceCopy;
  const rules = copy ? { ...ownersRules, project: deps.readProjectTools(request.agent, copy) } : ownersRules;
  const leftOut: string[] = [];
  const mcpServers = watchMcpServers();
  let hasOtherServers = false;
  let dependsOnPlanning = false;
  const child = await deps.sandbox.start({
    confinement: request.agent,
    isAgents: true,
    protection: protectScripts(workspace.protection, rules.project),
    folders,
    gateway: { ...followLatest(() => claude ?? { request }), onServerFault: mcpServers.onFault },
    program: await deps.program(),
    async launch(inside) {
      const launch = await prepareLaunch({ ...request, rules }, folders, inside);
      leftOut.push(...launch.warnings);
      hasOtherServers = launch.servers.some((name) => name !== TOOL_SERVER);
      dependsOnPlanning = launch.dependsOnPlanning;
      return launch;
    },
  });
  cleanUp.defer(child.kill);
  workspace.watch(child, () => Boolean(claude?.tasks.isBusy));
  // A write to a process that has died is reported by its exit.
  child.stdin.on("error", () => {});

  const owned = cleanUp.move();
  const write = (line: object) => void child.stdin.write(`${JSON.stringify(line)}\n`);
  const asked = new Map<string, (response?: unknown) => void>();
  async function ask(subtype: string, fields?: object): Promise<unknown> {
    const [request_id, { promise, resolve }] = [randomUUID(), Promise.withResolvers()];
    asked.set(request_id, resolve);
    claude?.watchdog.start();
    using _deadline = setTimeout(resolve, ANSWER_MS);
    write({ type: "control_request", request_id, request: { subtype, ...fields } });
    return await Promise.race([promise, gone]).finally(() => asked.delete(request_id));
  }
  let disposed: Promise<void> | undefined;
  claude = {
    sessionId: request.session.id,
    transcript,
    inbox: { outside: folders.inbox, inside: child.inside.inbox },
    request,
    rules,
    cwd: child.inside.cwd,
    asksAlways: request.agent.permissions === "ask",
    dependsOnPlanning,
    recorder: createAnswerRecorder(),
    tasks: createTasks(),
    servers: watchWebServers(child, {
      isRestricted: request.agent.network === "restricted",
      onChange(begun) {
        if (!claude || claude.exitReason !== undefined) return;
        noteBackground(claude);
        if (begun) claude.request.onWebServer?.(begun);
      },
    }),
    watchdog: createWatchdog({
      sessionBytes: request.session.bytes,
      isNeeded: () =>
        claude?.exitReason === undefined && Boolean(claude?.listener || claude?.hasBackground || asked.size),
      // A CLI that does not know this request says so, which is as good an answer.
      ping: () => write({ type: "control_request", request_id: randomUUID(), request: { subtype: "ping" } }),
      onFrozen(what) {
        if (claude) claude.frozen = what;
        void child.kill();
      },
    }),
    hasBackground: false,
    mcpServers: hasOtherServers ? mcpServers : undefined,
    lacksTools: false,
    diedAtStart: false,
    write,
    ask,
    say: (content, fields) => userLines(content, fields).forEach(write),
    kill: () => child.kill().then(() => gone),
    dispose: () => (disposed ??= owned.disposeAsync()),
    readFile: child.readFile,
    workspace,
    setupFault,
    isStale: child.isStale,
    hasOtherProcesses: child.hasOtherProcesses,
    warnings: [...child.warnings, ...workspace.warnings, ...leftOut],
  };
  const gone = followToExit(claude, child, (id, response) => asked.get(id)?.(response));
  return claude;
}

/** Has a process go on in the name of a new turn. Planning seldom needs a new process, so a dev server outlasts it. */
export function serveTurn(claude: ClaudeProcess, request: ProcessRequest): void {
  claude.request = request;
  claude.servers.pause();
  claude.watchdog.start();
  const asksAlways = request.agent.permissions === "ask" || request.isPlanning === true;
  if (asksAlways === claude.asksAlways) return;
  claude.asksAlways = asksAlways;
  const settings = permissionSettings(request.agent, claude.rules, claude.cwd, asksAlways);
  claude.write({
    type: "control_request",
    request_id: randomUUID(),
    request: { subtype: "apply_flag_settings", settings },
  });
}

function userLines(content: ContentBlock[] | string, fields: object): object[] {
  // Without `client_composed` the CLI obeys a leading /command and inlines any @path.
  const client_composed = typeof content !== "string";
  const line = (content: unknown, fields: object) => ({
    type: "user",
    client_composed,
    ...fields,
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

async function followToExit(claude: ClaudeProcess, child: SandboxProcess, onAnswer: OnAnswer): Promise<void> {
  let hasBegun = false;
  function onInit(): void {
    if (!hasBegun) claude.servers.ignorePresent();
    hasBegun = true;
  }
  const fault = await follow(claude, readOutput(child.stdout), onInit, onAnswer).catch(messageOf);
  if (fault) await child.kill();
  const { code, stderr, passedCap } = await child.exited;
  claude.passedCap = passedCap;
  // In a turn, the turn's failure says so.
  if (passedCap && !claude.listener) claude.request.onNotice?.(wordReason({ code: "cap", ...passedCap }));
  claude.exitReason = fault ?? claude.frozen ?? (stderr.trim() || `it exited with ${code ?? "a signal"}`);
  claude.diedAtStart = !hasBegun && code !== null && !KILLED.includes(code);
  if (claude.hasBackground) claude.request.onBackground("lost");
  claude.tasks.isBusy = claude.hasBackground = false;
  claude.listener?.onExit(claude.exitReason);
}

function noteBackground(claude: ClaudeProcess): void {
  const hasBackground = claude.tasks.isBusy || claude.servers.ports().length > 0;
  if (hasBackground === claude.hasBackground) return;
  claude.hasBackground = hasBackground;
  claude.watchdog.start();
  claude.request.onBackground(hasBackground ? "running" : "done");
}

/** A gateway lasts as long as its process, but serves it on behalf of whichever turn came last. */
function followLatest(latest: () => Pick<ClaudeProcess, "request"> & Partial<ClaudeProcess>): GatewayServices {
  const services = () => latest().request.gateway;
  const toolServer = (name: string) => async (call: Request) =>
    (await services().toolServers[name]?.(call)) ?? new Response(null, { status: 404 });
  return {
    toolServers: Object.fromEntries(Object.keys(services().toolServers).map((name) => [name, toolServer(name)])),
    remoteServers: services().remoteServers,
    hostSecrets: services().hostSecrets,
    onRefused: (target, reason) => services().onRefused(target, reason),
    async admit(call, signal) {
      using admitting = new DisposableStack();
      admitting.use(latest().watchdog?.modelCall());
      const admission = await services().admit(call, signal);
      if ("refused" in admission) return admission;
      const open = admitting.move();
      return {
        credential: admission.credential,
        book(receipt) {
          open.dispose();
          latest().listener?.onModelCall(receipt);
          return admission.book(receipt);
        },
      };
    },
  };
}

/** Reads all that the process prints, in turns and between them. */
async function follow(
  claude: ClaudeProcess,
  outputs: AsyncIterable<Output>,
  onInit: () => void,
  onAnswer: OnAnswer,
): Promise<undefined> {
  const { recorder, tasks } = claude;
  const translate = createTranslator();
  const questions = new Map<string, AbortController>();
  try {
    for await (const output of outputs) {
      claude.watchdog.hear(output);
      tasks.read(output);
      noteBackground(claude);

      const words = recorder.read(output);
      const others = translate(output);
      others.forEach(recorder.note);
      const claimed = claude.listener?.onOutput(output, [...words, ...others]);
      if (!claude.listener)
        for (const event of others) if (event.kind.startsWith("tool")) claude.request.onEvent(event);

      if (output.type === "system" && output.subtype === "init") {
        onInit();
        claude.lacksTools ||= others.some(({ kind }) => kind === "warning");
      } else if (output.type === "system" && output.state === "idle") {
        tasks.forgetEnded();
      } else if (output.type === "result") {
        const [parts, { messageId }] = [recorder.take(), tasks];
        tasks.messageId = undefined;
        if (!claimed && messageId && !wasInterrupted(output))
          claude.request.onBackgroundReply({ messageId, parts, isComplete: !hasFailed(output) });
      } else if (output.type === "control_request") {
        void answer(claude, output, questions);
      } else if (output.type === "control_response") {
        onAnswer(output.response.request_id, output.response.response);
      } else if (output.type === "control_cancel_request") {
        questions.get(output.request_id)?.abort();
      }
    }
  } finally {
    for (const question of questions.values()) question.abort();
  }
}

async function answer(
  claude: ClaudeProcess,
  { request_id, request }: Extract<Output, { type: "control_request" }>,
  questions: Map<string, AbortController>,
): Promise<void> {
  const { subtype, tool_name: tool, input } = request;
  const respond = (response: object) =>
    claude.write({ type: "control_response", response: { request_id, ...response } });
  if (subtype !== "can_use_tool" || !tool) return respond({ subtype: "error", error: `${subtype} is not supported` });

  // Claude may be asking what the person thinks of a page.
  if (tool === QUESTION_TOOL) claude.servers.look();
  const question = new AbortController();
  questions.set(request_id, question);
  claude.listener?.onQuestions(questions.size);
  const facts = {
    cwd: claude.cwd,
    isAskedByRule: isAskedByRule(request, claude.rules.ask, claude.asksAlways),
    isFlagged: Boolean(request.decision_reason),
  };
  const verdict = await claude.request
    .decide({ tool, input, ...facts }, question.signal)
    .catch((error): Verdict => ({ allow: false, reason: messageOf(error) }));
  questions.delete(request_id);
  claude.listener?.onQuestions(questions.size);
  if (question.signal.aborted) return;
  respond({
    subtype: "success",
    response: verdict.allow
      ? { behavior: "allow", updatedInput: verdict.input }
      : { behavior: "deny", message: verdict.reason },
  });
}
