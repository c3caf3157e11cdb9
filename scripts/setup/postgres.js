import { existsSync, readdirSync, realpathSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { findPrograms } from "../../bin/launcher/search-path.js";

/** Debian and Homebrew keep the server's programs off the PATH, in a folder for each version. */
const PARENTS = ["/usr/lib/postgresql", "/opt/homebrew/opt", "/usr/local/opt"];

/** @returns {string | undefined} The folder that holds `initdb` and `postgres`. */
export function findPostgres() {
  const versions = PARENTS.filter(existsSync).flatMap((parent) =>
    readdirSync(parent).map((name) => join(parent, name, "bin")),
  );
  const [initdb] = findPrograms("initdb", [...versions.reverse(), process.env.PATH].join(delimiter));
  return initdb && dirname(realpathSync(initdb));
}
