// Stands where Tandem's daemon does: it holds the real key and a Sandbox, and runs the pinned CLI in it.
// The test calls the functions of `calls` over Node's IPC channel.
import { mkdirSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pinnedClaude } from "../../../src/claude/program.ts";
import { capsOf } from "../../../src/core/caps.ts";
import { DEFAULT_SETTINGS } from "../../../src/core/settings.ts";
import { startScriptedModel } from "../../../src/demo/scripted-model.ts";
import { createSandbox } from "../../../src/sandbox/sandbox.ts";

const seen = { keys: new Set(), warnings: [] };
const model = await startScriptedModel(({ headers }) => void seen.keys.add(headers["x-api-key"]));
const note = (_fields, message) => seen.warnings.push(message);
const current = { options: {}, sandbox: undefined };
const agents = new Map();

function privateFolders(name) {
  const base = join(current.options.hidden[0], name);
  const [home, workspace, inbox, outputs, loaded] = ["home", "workspace", "inbox", "outputs", "loaded"].map((folder) =>
    join(base, folder),
  );
  for (const folder of [home, workspace, inbox, outputs, loaded]) mkdirSync(folder, { recursive: true, mode: 0o700 });
  return { home, workspace, inbox, outputs, loaded, session: mkdtempSync(join(base, "session-")) };
}

const calls = {
  /** Starts over with a new Sandbox, as after a restart. */
  async restart({ caps, ...options }, env) {
    await current.sandbox?.close();
    Object.assign(process.env, env);
    Object.assign(current, {
      options,
      sandbox: createSandbox({
        ...options,
        hidden: () => options.hidden,
        caps: () => capsOf({ ...DEFAULT_SETTINGS, ...caps }),
        log: { info() {}, warn: note, error: note },
      }),
    });
  },

  async start(id, { name = id, program = pinnedClaude(), args, env, readOnly = [], ...confinement }) {
    const refused = [];
    const folders = privateFolders(name);
    const credential = { kind: "api-key", secret: process.env.TANDEM_API_KEY, url: model.url };
    const child = await current.sandbox.start({
      confinement: { filesystem: "workspace", mounts: [], path: [], network: "restricted", egress: [], ...confinement },
      protection: { readOnly, gitFolders: [] },
      folders,
      isAgents: true,
      program,
      gateway: {
        admit: async () => ({ credential, book: async () => {} }),
        toolServers: {},
        remoteServers: {},
        onRefused: (target) => refused.push(target),
      },
      launch: async ({ gatewayUrl, session }) => ({
        args: args ?? [
          ...["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"],
          ...["--permission-mode", "default", "--permission-prompt-tool", "stdio", "--tools", "Bash"],
          ...["--setting-sources", "project"],
        ],
        env: {
          ANTHROPIC_API_KEY: "dummy",
          ANTHROPIC_BASE_URL: gatewayUrl,
          CLAUDE_CONFIG_DIR: session,
          CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
          CLAUDE_CODE_MAX_RETRIES: "0",
          ...env,
        },
      }),
    });
    agents.set(id, { child, refused, lines: createInterface(child.stdout)[Symbol.asyncIterator]() });
    return { inside: child.inside, folders };
  },

  async say(id, content) {
    const { child, lines } = agents.get(id);
    const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
    send({ type: "user", client_composed: true, message: { role: "user", content } });
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      const { type, result, request, request_id } = JSON.parse(line.value);
      if (type === "result") return result;
      if (type !== "control_request") continue;
      const response = { behavior: "allow", updatedInput: request.input };
      send({ type: "control_response", response: { subtype: "success", request_id, response } });
    }
    throw new Error(`The CLI ended: ${(await child.exited).stderr}`);
  },

  readFile: async (id, path, maxBytes) => await agents.get(id).child.readFile(path, maxBytes),
  isStale: (id) => agents.get(id).child.isStale(),
  refused: (id) => agents.get(id).refused,
  exited: (id) => agents.get(id).child.exited,
  kill: (id) => agents.get(id).child.kill(),
  inspect: () => current.sandbox.inspect(),
  close: () => current.sandbox.close(),
  seen: () => ({ pid: process.pid, keys: [...seen.keys], warnings: seen.warnings }),
};

process.on("message", async ({ id, call, args }) => {
  try {
    process.send({ id, result: await calls[call](...args) });
  } catch ({ code, message }) {
    process.send({ id, error: { code, message } });
  }
});
process.on("disconnect", () => process.exit());
