import { constants } from "node:fs";
import { copyFile } from "node:fs/promises";
import { join } from "node:path";
import { pinnedClaude } from "../../src/claude/program.ts";
import { claudesBelow } from "../support/processes.ts";
import { scratchFolder } from "../support/scratch.ts";
import { megabytes } from "./figures.ts";
import { pause, startLean, talkTo } from "./rig.ts";
import { proportionalBytes, withDescendants } from "./usage.ts";

const CHATS = 10;
/** As long as a person takes to read a reply. */
const QUIET_MS = 20_000;
const TARGET = { processes: 50, bytes: 350 * 2 ** 20 };

/** Ten chats that have each had a turn with a command: with the default cap on processes, and with room for all ten. */
export async function measure(report) {
  // A copy, so that no other Claude Code on this machine takes a share of its pages.
  using folder = scratchFolder();
  const claude = join(folder.path, "claude");
  await copyFile(pinnedClaude(), claude, constants.COPYFILE_FICLONE);

  for (const cap of [undefined, String(CHATS)]) {
    const env = { TANDEM_MAX_PROCESSES: cap, TANDEM_CLAUDE_PATH: claude };
    await using tandem = await startLean({ env, agents: [{ name: "scout", mode: "multi-threaded" }] });
    const say = await talkTo(tandem, "scout");
    for (let chat = 0; chat < CHATS; chat++) await say({ text: "RUN date" });
    await pause(QUIET_MS);

    const all = withDescendants(tandem.pid);
    const claudes = claudesBelow(tandem.pid).map(({ pid }) => pid);
    const sum = (pids, field?) => pids.reduce((total, pid) => total + proportionalBytes(pid, field), 0);
    const [bytes, ofDaemon, ofClaudes, own] = [sum(all), sum([tandem.pid]), sum(claudes), sum(claudes, "Pss_Anon")];
    report({
      measure: `${CHATS} chats, ${claudes.length} Claudes warm${cap ? "" : " (the default)"}: processes`,
      result: `${all.length}`,
      from: "with the daemon",
      target: `${TARGET.processes}`,
      met: all.length <= TARGET.processes,
    });
    report({
      measure: "Their memory (PSS)",
      result: megabytes(bytes),
      from:
        `daemon ${megabytes(ofDaemon)}; Claude Code ${megabytes(own)} of its own and ${megabytes(ofClaudes - own)} of ` +
        `its program's file; helpers ${megabytes(bytes - ofDaemon - ofClaudes)}`,
      target: megabytes(TARGET.bytes),
      met: bytes <= TARGET.bytes,
    });
  }
}
