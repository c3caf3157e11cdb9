import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { pinnedClaude } from "../../src/claude/program.ts";
import { API_KEY } from "../support/model.ts";
import { scratchFolder } from "../support/scratch.ts";
import { median, ratio, timed } from "./figures.ts";
import { pause, startLean, talkTo } from "./rig.ts";

const WARM_UP = 3;
const ROUNDS = 21;
/** A quick typist's first message. */
const TYPING_MS = 1000;

/** Each kind of turn takes its turn in every round, so that a change in the machine's speed affects them alike. */
export async function measure(report) {
  // With a spare, no first turn would be cold.
  const env = { TANDEM_SPARE_PROCESSES: "0" };
  await using tandem = await startLean({ env, agents: [{ name: "scout", mode: "multi-threaded" }] });
  const say = await talkTo(tandem, "scout");
  const times = { bare: [], cold: [], followUp: [], opened: [] };

  async function inNewThread(use) {
    let threadId: string;
    await use(async () => ({ threadId } = await say({ text: "hello", threadId })));
    await tandem.api("DELETE", `/api/threads/${threadId}`);
  }
  async function sample(kind, work) {
    await pause();
    times[kind].push(await timed(work));
  }

  for (let round = 0; round < WARM_UP + ROUNDS; round++) {
    using home = scratchFolder();
    await sample("bare", () => runBare(home.path, tandem.model.url));
    await inNewThread(async (turn) => {
      await sample("cold", turn);
      await sample("followUp", turn);
    });
    await inNewThread(async (turn) => {
      await tandem.api("POST", "/api/channels/scout/warm");
      await pause(TYPING_MS);
      await sample("opened", turn);
    });
  }

  const [bare, cold, followUp, opened] = Object.values(times).map((all) => median(all.slice(WARM_UP)));
  report(ratio("Follow-up, against a bare claude -p", followUp, bare, 0.15));
  report(ratio("First turn, cold", cold, bare, 1.25));
  report(ratio("First turn after the chat was opened", opened, bare, 0.5));
}

export async function runBare(home, modelUrl) {
  const env = {
    HOME: home,
    PATH: process.env.PATH,
    ANTHROPIC_API_KEY: API_KEY,
    ANTHROPIC_BASE_URL: modelUrl,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  };
  const running = promisify(execFile)(pinnedClaude(), ["-p", "hello"], { env, cwd: home });
  running.child.stdin.end();
  const { stdout } = await running;
  if (stdout.trim() !== "echo: hello") throw new Error(`The bare CLI said: ${stdout}`);
}
