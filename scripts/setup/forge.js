import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { COMPLETE, cacheFolder, findConda, installFromConda } from "../../bin/launcher/fetch-node.js";
import { withLock } from "../../bin/launcher/lock.js";
import { say } from "../../bin/launcher/report.js";
import { findPrograms } from "../../bin/launcher/search-path.js";

const VERSIONS = { gitea: "1.25.5", gh: "2.102.0" };

/**
 * The real forge of the soak, and GitHub's client. Unless both are on PATH, they are fetched from conda-forge, once.
 * @returns {Promise<Record<keyof typeof VERSIONS, string>>} Their paths.
 */
export async function ensureForgePrograms() {
  const [gitea, gh] = Object.keys(VERSIONS).map((name) => findPrograms(name, process.env.PATH)[0]);
  if (gitea && gh) return { gitea, gh };

  const cache = cacheFolder(process.env);
  const folder = join(cache, `gitea-${VERSIONS.gitea}-gh-${VERSIONS.gh}-${process.platform}-${process.arch}`);
  await withLock(join(cache, "forge-lock"), async () => {
    if (existsSync(join(folder, COMPLETE))) return;
    const conda = findConda(process.env);
    if (!conda) throw new Error("The soak needs gitea and gh. Put them on PATH, or install micromamba to fetch them.");
    say(`Fetching conda-forge's gitea and gh into ${folder}, once.`);
    rmSync(folder, { recursive: true, force: true });
    const packages = Object.entries(VERSIONS).map(([name, version]) => `${name}==${version}`);
    await installFromConda(conda, folder, packages);
    writeFileSync(join(folder, COMPLETE), "");
  });
  return { gitea: join(folder, "bin/gitea"), gh: join(folder, "bin/gh") };
}
