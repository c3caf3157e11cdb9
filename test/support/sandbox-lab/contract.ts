import { once } from "node:events";
import { afterAll, beforeAll, beforeEach, describe, expect } from "vitest";
import { SANDBOX_SETTINGS } from "../users.ts";
import { PATH, startLab } from "./lab.ts";

export const REAL_KEY = "sk-ant-the-real-key";

/** The owner's folder in a lab. Tandem's state and program lie deep inside it. */
export const OWNER = "/var/tmp/owner";
export const STATE = `${OWNER}/.local/state/tandem`;
export const PROGRAM = `${OWNER}/tools/lib/tandem`;

/** Has the programs that a sandbox needs, and none that it can do without. */
export const BARE_PATH = "/var/tmp/bare";

/** Declares the same tests for each backend and each user, in a lab with a stand-in daemon. */
export function describeContract(subject, declare) {
  // Each lab is a world of its own, so labs run side by side. The tests in one take turns.
  for (const [backend, user] of SANDBOX_SETTINGS) {
    describe(`under ${backend}, as ${user}`, { concurrent: true }, () => {
      describe(subject, { concurrent: false }, () => declare(useLab(backend, user)));
    });
  }
}

function useLab(backend, user) {
  const world = { lab: undefined, daemon: undefined };
  const defaults = { backend, hidden: [STATE], readOnly: [PROGRAM], historyFile: `${STATE}/writable.json` };

  function restart(options, env) {
    if (!world.daemon?.isRunning()) world.daemon = startDaemon(world.lab);
    return world.daemon.call("restart", { ...defaults, ...options }, { PATH, TMPDIR: "/tmp", ...env });
  }

  beforeAll(async () => {
    world.lab = await startLab(user);
    await world.lab.sh(`
      mkdir -p ${STATE} ${PROGRAM} ${BARE_PATH}
      for name in bash bwrap du nsenter socat which; do ln -s "$(command -v $name)" ${BARE_PATH}; done
      echo ${REAL_KEY} >${STATE}/credential
      echo original >${PROGRAM}/main.js
      echo canary >${OWNER}/diary`);
  });
  beforeEach(() => restart());
  afterAll(() => world.lab?.close());

  return {
    isBubblewrap: backend === "bubblewrap",
    isRoot: user === "root",
    restart,
    sh: (script) => world.lab.sh(script),
    start: (spec) => world.daemon.start(spec),
    call: (...args) => world.daemon.call(...args),
    daemonEnded: () => world.daemon.ended,
  };
}

function startDaemon(lab) {
  const child = lab.fork("daemon.ts", { TANDEM_API_KEY: REAL_KEY });
  const ended = once(child, "exit");
  const waiting = [];
  child.on("message", ({ id, result, error }) => {
    if (error) waiting[id].reject(Object.assign(new Error(error.message), error));
    else waiting[id].resolve(result);
  });

  function call(name, ...args) {
    const answer = Promise.withResolvers();
    child.send({ id: waiting.push(answer) - 1, call: name, args });
    return Promise.race([answer.promise, ended.then(() => Promise.reject(new Error("The daemon ended.")))]);
  }

  async function start(spec = {}) {
    const id = crypto.randomUUID();
    const started = await call("start", id, spec);
    const say = (text) => call("say", id, text);
    const run = async (command) => (await say(`RUN ${command}`)).replace(/^result: /, "");
    return {
      ...started,
      say,
      run,
      /** Has the agent try each command, in this order, and expects the first lot to work and the second to fail. */
      async check({ allowed = [], refused = [] }) {
        const commands = [...allowed, ...refused];
        const attempts = commands.map((command) => `(${command}) >/dev/null 2>&1 && echo allowed || echo refused`);
        const outcomes = (await run(attempts.join("; "))).split("\n");
        expect(commands.map((command, index) => `${outcomes[index]}: ${command}`)).toEqual([
          ...allowed.map((command) => `allowed: ${command}`),
          ...refused.map((command) => `refused: ${command}`),
        ]);
      },
      readFile: (path, maxBytes) => call("readFile", id, path, maxBytes),
      isStale: () => call("isStale", id),
      refused: () => call("refused", id),
      exited: () => call("exited", id),
      kill: () => call("kill", id),
      [Symbol.asyncDispose]: () => call("kill", id),
    };
  }

  return { call, start, ended, isRunning: () => child.connected };
}

export const unavailable = (pattern) => ({ code: "sandbox_unavailable", message: expect.stringMatching(pattern) });
