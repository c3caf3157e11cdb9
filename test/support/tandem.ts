import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { REPO } from "./checkout.ts";
import { createPostgresDatabase, DATABASE } from "./database.ts";
import { API_KEY, startModel } from "./model.ts";
import { poll } from "./poll.ts";
import { quickNodeFlags } from "./quick-node.ts";
import { scratchFolder } from "./scratch.ts";
import { actAs } from "./users.ts";

const SECRET_KEY = "5e".repeat(32);
const OPEN = ["queued", "held", "running"];

/** Runs a `tandem` command in exactly this environment. */
export function spawnTandem(env, args, { input = "", nodeArgs = [], user, within = [], install } = {}) {
  const [program, ...leading] = [
    ...within,
    ...actAs(user).tandemCommand(env.HOME, [...quickNodeFlags(), ...nodeArgs], install),
  ];
  const child = spawn(program, [...leading, ...args], { env });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (chunk) => {
      output[name] += chunk;
    });
  }
  child.stdin.on("error", () => {});
  // With null, the test goes on typing.
  if (input !== null) child.stdin.end(input);
  return { child, output, ended: once(child, "close").then(([code, signal]) => ({ ...output, code, signal })) };
}

/**
 * A real daemon in its own process, with a temporary home, a made-up key and the scripted model.
 * `agents` are specs to create, `env` adds variables (or, with undefined, removes them), and `start: false` leaves it stopped.
 * `within` is a command that enters a mount namespace for it, and `install` a folder to run it from in place of this checkout.
 * `user` is the one of USERS who runs it. `database` is `sqlite`, `postgres`, or the `database` of a node to join.
 */
export async function startTandem({
  agents = [],
  env = {},
  command = "serve",
  args = [],
  nodeArgs = [],
  start = true,
  within,
  install,
  user,
  database = DATABASE,
} = {}) {
  await using owned = new AsyncDisposableStack();
  const { path: home } = owned.use(scratchFolder());
  actAs(user).own(home);
  const model = owned.use(await startModel());
  const kind = args.includes("--demo") ? "sqlite" : database;
  const postgres = kind === "postgres" ? owned.use(await createPostgresDatabase()) : kind.url && kind;
  const environment = {
    ...{
      PATH: process.env.PATH,
      HOME: home,
      PORT: "0",
      TZ: "UTC",
      TANDEM_API_KEY: API_KEY,
      TANDEM_MODEL_URL: model.url,
      // No bot is there, but no test reaches the real Telegram by leaving out an address.
      TANDEM_TELEGRAM_URL: model.url,
    },
    // The cache of compiled code goes by path, so a copy for each daemon would have none. The benchmark runs as users do.
    TANDEM_RUN_IN_PLACE: process.env.VITEST && "1",
    NODE_COMPILE_CACHE: join(REPO, "node_modules/.cache/tandem-tests"),
    ...(postgres && { TANDEM_DATABASE_URL: postgres.url, TANDEM_SECRET_KEY: SECRET_KEY, TANDEM_DRAIN_SECONDS: "3" }),
    ...actAs(user).env,
    ...(typeof env === "function" ? env(home) : env),
  };
  const stateDir =
    environment.PARACHUTE_AGENT_STATE_DIR ?? join(home, ".parachute", args.includes("--demo") ? "agent-demo" : "agent");
  let daemon: ReturnType<typeof spawnTandem> | undefined;

  const tandem = {
    ...{ home, model, env: environment, dataDir: join(stateDir, "tandem"), url: "", token: "", pid: 0 },
    database: postgres,
    output: () => daemon.output.stdout + daemon.output.stderr,
    hasEnded: () => !daemon || daemon.child.exitCode !== null || daemon.child.signalCode !== null,

    async start() {
      daemon = spawnTandem(environment, [command, ...args], { nodeArgs, user, within, install });
      await Promise.race([once(daemon.child.stdout, "data"), daemon.ended]);
      if (tandem.hasEnded()) throw new Error(`Tandem did not start: ${tandem.output()}`);
      if (command === "worker") tandem.pid = daemon.child.pid;
      else
        Object.assign(
          tandem,
          JSON.parse(
            readFileSync(join(within ? `/proc/${daemon.child.pid}/root` : "", tandem.dataDir, "daemon.json"), "utf8"),
          ),
        );
    },

    stop(signal = "SIGTERM") {
      daemon?.child.kill(signal);
      return daemon?.ended;
    },

    async restart(signal = "SIGTERM") {
      await tandem.stop(signal);
      await tandem.start();
    },

    cli: (words, input) => spawnTandem(environment, words, { input, user }).ended,

    /** Any answer, as `{status, body}`. */
    async request(method, path, body, token = tandem.token) {
      const headers = token ? { authorization: `Bearer ${token}` } : {};
      const response = await fetch(tandem.url + path, {
        method,
        headers,
        body: typeof body === "string" ? body : JSON.stringify(body),
      });
      const isJson = response.headers.get("content-type")?.includes("json");
      return { status: response.status, body: await (isJson ? response.json() : response.text()) };
    },

    /** The body of an answer that must succeed. */
    async api(method, path, body, token) {
      const answer = await tandem.request(method, path, body, token);
      if (answer.status >= 300) throw new Error(`${method} ${path}: ${answer.status} ${JSON.stringify(answer.body)}`);
      return answer.body;
    },

    mint: async (scope, limits = {}) => (await tandem.api("POST", "/api/tokens", { scope, ...limits })).token,
    define: async (spec) => (await tandem.api("POST", "/api/agents", spec)).def,
    settings: (changes) => tandem.api("PATCH", "/api/settings", changes),
    notes: (query) => tandem.api("GET", `/vault/default/api/notes?include_content=true&limit=500&${query}`),
    messages: async (channel, query = "limit=1000") =>
      (await tandem.api("GET", `/api/channels/${channel}/messages?${query}`)).messages,
    timeline: (id) => tandem.api("GET", `/api/messages/${id}`),
    state: async (id) => (await tandem.timeline(id)).message.state,
    until: (id, state) => poll(() => tandem.state(id)).toBe(state),
    textsFrom: async (sender, channel) =>
      (await tandem.messages(channel)).filter((one) => one.sender === sender).map((one) => one.text),
    replies: (channel) => tandem.textsFrom("session", channel),
    notices: (channel) => tandem.textsFrom("tandem", channel),

    /** Gives the message's id. */
    async send(channel, message) {
      return (
        await tandem.api(
          "POST",
          `/api/channels/${channel}/send`,
          typeof message === "string" ? { text: message } : message,
        )
      ).id;
    },

    /** Waits for a message to end, and gives its timeline. */
    async outcome(id) {
      await poll(() => tandem.state(id)).toSatisfy((state) => !OPEN.includes(state));
      return tandem.timeline(id);
    },

    /** Sends a message, and gives the text of its reply. */
    async ask(channel, message) {
      const { replies, message: inbound } = await tandem.outcome(await tandem.send(channel, message));
      if (inbound.state !== "answered") throw new Error(`The message is ${inbound.state}: ${inbound.reason}`);
      return replies.at(-1)?.text;
    },

    /** Has the real CLI call one of the gateway's tools. */
    tool: (channel, name, input = {}) => tandem.ask(channel, `TOOL mcp__tandem__${name} ${JSON.stringify(input)}`),

    /** Runs one statement on the daemon's database, for what no route can show or bring about. */
    sql(statement, ...values) {
      if (postgres) return postgres.sql(statement, ...values);
      const sqlite = new Database(join(tandem.dataDir, "tandem.db"));
      try {
        const prepared = sqlite.prepare(statement);
        return prepared.reader ? prepared.all(...values) : prepared.run(...values);
      } finally {
        sqlite.close();
      }
    },

    /** The lanes that have work in them, apart from the work that is always there, such as the jobs still to come. */
    busyLanes: () =>
      tandem
        .sql(`select lane from work where payload_json not like '%"repeats":true%'`)
        .filter(({ lane }) => !/^(job:note|listen|retention):/.test(lane)),

    /** Waits until no turn or delivery is left. */
    async idle() {
      // Any request but /health waits until the notes written so far have been read.
      await tandem.api("GET", "/api/settings");
      await poll(tandem.busyLanes).toEqual([]);
    },

    /** Collects a channel's live events into the returned array. */
    async watch(channel) {
      const events = [];
      await tandem.follow(channel, (event) => events.push(event));
      return events;
    },

    async follow(channel, onEvent) {
      const { ticket } = await tandem.api("POST", "/api/ui/sse-ticket");
      const { body } = await fetch(`${tandem.url}/api/channels/${channel}/turn-events?ticket=${ticket}`);
      const collect = new WritableStream({ write: ({ data }) => void onEvent(JSON.parse(data)) });
      // The stream breaks off when the daemon stops.
      body
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream())
        .pipeTo(collect)
        .catch(() => {});
    },

    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };

  owned.defer(async () => void (await tandem.stop()));
  if (start) await tandem.start();
  for (const spec of agents) await tandem.define(spec);
  const resources = owned.move();
  return tandem;
}
