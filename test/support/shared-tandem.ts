import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { inTurn } from "./model.ts";
import { startTandem } from "./tandem.ts";

/**
 * One daemon for a whole file. Each test adds agents of its own, and each of those has its own key, so that its model
 * calls, faults and holds touch no other.
 */
export function shareTandem(options = {}) {
  const byKey = new Map();
  const shared = {
    tandem: undefined,

    async addAgent(spec = {}) {
      const { tandem } = shared;
      const name = `agent${byKey.size + 1}`;
      const key = spec.key ?? `sk-ant-api03-made-up-for-${name}`;
      const agent = {
        name,
        calls: [],
        /** Overrules the script, as `model.direct` does. */
        direct: undefined,
        play(...moves) {
          agent.direct = inTurn(moves);
        },
        send: (message) => tandem.send(name, message),
        ask: (message) => tandem.ask(name, message),
        outcome: async (message) => tandem.outcome(await agent.send(message)),
        replies: () => tandem.replies(name),
        notices: () => tandem.notices(name),
        sessions: () => tandem.sql("select session_id from threads where channel = ?", name),
        change: async (fields) =>
          tandem.api("PATCH", `/api/agent-defs/${(await defined).noteId}`, { metadata: fields }),
        /** Lets a command that runs `WAIT` in its workspace go on. */
        async release() {
          const { agents } = await tandem.api("GET", "/api/agents");
          mkdirSync(join(agents.find((one) => one.name === name).workspace, "go"), { recursive: true });
        },
      };
      byKey.set(key, agent);
      const { key: _, ...fields } = spec;
      const defined = tandem
        .api("POST", `/api/credentials/claude/${name}`, { token: key })
        .then(() => tandem.define({ name, credentialRef: name, ...fields }));
      await defined;
      return agent;
    },
  };

  beforeAll(async () => {
    shared.tandem = await startTandem({
      ...options,
      env: { ...CONCURRENT_TESTS, ...options.env },
    });
    shared.tandem.model.direct = (call) => {
      const agent = byKey.get(call.headers["x-api-key"] ?? call.headers.authorization?.replace("Bearer ", ""));
      agent?.calls.push(call);
      return agent?.direct?.(call);
    };
  });
  afterAll(() => shared.tandem?.[Symbol.asyncDispose]());
  return shared;
}

/** A shell command that waits for its agent's `release`. */
export const WAIT = "until [ -e go ]; do sleep 0.05; done";

/** The variables of a daemon whose tests run at once. */
export const CONCURRENT_TESTS = { TANDEM_MAX_TURNS: "12", TANDEM_MAX_PROCESSES: "40", TANDEM_SPARE_PROCESSES: "0" };
