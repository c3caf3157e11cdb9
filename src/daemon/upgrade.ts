import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Finding } from "../core/finding.ts";
import { VERSION } from "./config.ts";
import { dependenciesOf, INSTALL_ROOT, RUNNING_ROOT } from "./program-copy.ts";

const check = "version";
const RESTART =
  "Restart Tandem when it suits you: nothing is lost. Under systemd, run `systemctl --user restart tandem`.";

/** Notes what is installed now. The returned function says whether that has changed, so that a restart is due. */
export function watchForUpgrade(isMeantInPlace: boolean): () => Finding {
  const atStart = fingerprint();
  const isCopy = RUNNING_ROOT !== INSTALL_ROOT;

  return () => {
    if (fingerprint() !== atStart) {
      const version = installedVersion();
      const what =
        version && version !== VERSION ? `Tandem ${version} is installed` : "The installed Tandem has changed";
      const meanwhile = isCopy ? "works on as it was" : "may fail on a part that it has not loaded yet";
      return {
        check,
        status: "warn",
        detail: `${what}, so a restart is due. The daemon (${VERSION}) ${meanwhile}.`,
        fix: RESTART,
      };
    }
    if (isCopy || isMeantInPlace)
      return { check, status: "ok", detail: `Tandem ${VERSION} is running, as it is installed.` };
    return {
      check,
      status: "warn",
      detail:
        "The daemon could not copy its program into the data folder, so an upgrade can break it until it is restarted.",
      fix: "Free 1 GB there, and see that its disk is not mounted noexec. If the install never changes, set TANDEM_RUN_IN_PLACE=1.",
    };
  };
}

/** The names of the built files hold hashes of their contents. Undefined for an install that is not whole. */
function fingerprint(): string | undefined {
  try {
    const hash = createHash("sha256");
    const cli = join(INSTALL_ROOT, "dist/cli");
    for (const name of readdirSync(cli).sort())
      if (name.endsWith(".js")) hash.update(`${name} ${statSync(join(cli, name)).size}\n`);
    const files = [
      ...["package.json", "dist/cli/program.js", "dist/web/index.html"].map((name) => join(INSTALL_ROOT, name)),
      ...dependenciesOf(INSTALL_ROOT).map(({ path }) => join(path, "package.json")),
    ];
    for (const file of files.filter(existsSync)) hash.update(readFileSync(file));
    return hash.digest("hex");
  } catch {
    return undefined;
  }
}

function installedVersion(): string | undefined {
  try {
    return JSON.parse(readFileSync(join(INSTALL_ROOT, "package.json"), "utf8")).version;
  } catch {
    return undefined;
  }
}
