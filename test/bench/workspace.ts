import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { FIRST_COMMIT, ownersFolder } from "../support/owners-git.ts";
import { median, ratio, timed } from "./figures.ts";
import { pause, startLean, talkTo } from "./rig.ts";

const ROUNDS = 11;
const FOLDERS = 10_000;
const FILES_IN_EACH = 10;

/** What protecting a repository adds to a turn, against the same turn in a private workspace. */
export async function measure(report) {
  using small = ownersFolder();
  using large = ownersFolder();
  for (const owner of [small, large]) await owner.sh(`echo packages >.gitignore; ${FIRST_COMMIT}`);
  for (let folder = 0; folder < FOLDERS; folder++) {
    const path = join(large.project, "packages", `${folder % 100}`, `${folder}`);
    mkdirSync(path, { recursive: true });
    for (let file = 0; file < FILES_IN_EACH; file++) writeFileSync(join(path, `${file}`), "");
  }
  const agents = [
    { name: "private" },
    { name: "small", workspace: small.project },
    { name: "large", workspace: large.project },
  ];
  await using tandem = await startLean({ agents });
  const [inPrivate, inSmall, inLarge] = await Array.fromAsync(agents, ({ name }) => talkTo(tandem, name));
  await inPrivate({ text: "RUN git init -q" });

  const COMMIT = "RUN git commit -qm x --allow-empty";
  const turns = [
    [inPrivate, "RUN true"],
    [inSmall, "RUN true"],
    [inLarge, "RUN true"],
    [inPrivate, COMMIT],
    [inSmall, COMMIT],
  ];
  const times = turns.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, [say, text]] of turns.entries()) {
      // A turn after a commit still has part of that exchange to do.
      await say({ text: "RUN true" });
      await pause();
      times[index].push(await timed(() => say({ text })));
    }
  }
  const [plain, inRepository, inLargeRepository, plainCommit, commit] = times.map(median);
  report(ratio("A command in a repository", inRepository, plain));
  report(ratio("The same among 100,000 files", inLargeRepository, plain));
  report(ratio("A commit that crosses to the owner", commit, plainCommit));
}
