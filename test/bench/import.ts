import { join } from "node:path";
import { writeFiles } from "../support/scratch.ts";
import { ratio, timed } from "./figures.ts";
import { startLean } from "./rig.ts";

/** Four notes to each picture. All pictures have one name, which is the most work for links. */
function folderOf(count) {
  const files = {};
  for (let n = 0; n < count; n++) {
    const folder = `Trips/${Math.floor(n / 5)}`;
    if (n % 5 === 0) files[`${folder}/image.png`] = "picture ".repeat(500);
    else
      files[`${folder}/Day ${n}.md`] =
        `---\ntags: [trip]\nday: 0${n} # typed\n---\n![[image.png]] #t${n % 50}\n\n${`Words of day ${n}. `.repeat(50)}`;
  }
  return files;
}

/** The time for each file of `tandem import`, into a new install. */
async function importTime(count) {
  await using tandem = await startLean();
  const folder = join(tandem.home, "notes");
  writeFiles(folder, folderOf(count));
  const time = await timed(async () => {
    const { stdout, stderr } = await tandem.cli(["import", folder]);
    if (!stdout.includes(`${count} added.`)) throw new Error(`The import failed: ${stdout}${stderr}`);
  });
  return time / count;
}

export async function measure(report) {
  const few = await importTime(1000);
  report(ratio("Importing a file, among 10,000 against 1,000", await importTime(10_000), few, 1.5));
}
