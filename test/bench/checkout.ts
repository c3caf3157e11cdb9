import { execFileSync } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCheckout } from "../../src/workspaces/checkout/create.ts";
import { createTools } from "../../src/workspaces/tools.ts";
import { FIRST_COMMIT, ownersFolder } from "../support/owners-git.ts";
import { median, ratio, timed } from "./figures.ts";
import { startLean, talkTo } from "./rig.ts";

const ROUNDS = 7;
const FOLDERS = 1000;
const FILES_IN_EACH = 20;

/** What a thread's own copy of a 20,000-file repository costs, against git's own way to get one. */
export async function measure(report) {
  using small = ownersFolder();
  using large = ownersFolder();
  for (let folder = 0; folder < FOLDERS; folder++) {
    const path = join(large.project, "src", `${folder % 30}`, `${folder}`);
    mkdirSync(path, { recursive: true });
    for (let file = 0; file < FILES_IN_EACH; file++)
      writeFileSync(join(path, `${file}.txt`), randomBytes(1000).toString("hex"));
  }
  for (const owner of [small, large]) await owner.sh(`git init -q; git config gc.auto 0; ${FIRST_COMMIT}; git gc -q`);
  const agents = Object.entries({ small, large }).map(([name, { project }]) => ({
    name,
    workspace: project,
    checkout: "per-thread",
    mode: "multi-threaded",
  }));
  await using tandem = await startLean({ agents });
  const [inSmall, inLarge] = await Array.fromAsync(agents, ({ name }) => talkTo(tandem, name));
  const tools = createTools({ hostProgram: (name) => name }, () => tandem.dataDir);
  let threadId = "";

  const listChanges = () => tandem.api("GET", `/api/threads/${threadId}/changes`);

  const steps = [
    () => large.sh(`git worktree add -q ../${randomUUID()}`),
    () =>
      createCheckout({ tools }, join(large.root, randomUUID()), randomUUID(), { workspace: large.project, mounts: [] }),
    () => inSmall({ text: "RUN echo x >>file" }),
    async () => ({ threadId } = await inLarge({ text: "RUN echo x >>file" })),
    listChanges,
    listChanges,
    () => large.sh("git status -s"),
  ];
  const times = steps.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, step] of steps.entries()) {
      // Otherwise each step pays for writing out the files of the one before.
      execFileSync("sync");
      times[index].push(await timed(step));
    }
  }
  const [workTree, copy, firstInSmall, firstInLarge, firstList, laterList, status] = times.map(median);
  report(ratio("A checkout of 20,000 files, against git worktree add", copy, workTree, 1.5));
  report(ratio("All that those files add to a thread's first turn, likewise", firstInLarge - firstInSmall, workTree));
  report(ratio("Listing that thread's changes, against git status", firstList, status));
  report(ratio("The same again", laterList, status));
}
