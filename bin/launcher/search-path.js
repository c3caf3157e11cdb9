import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";

/**
 * Every program called `name` on a search path, in order.
 * Relative entries are left out, so that a file in the current folder is never run by accident.
 * @param {string} name
 * @param {string} [searchPath]
 */
export function findPrograms(name, searchPath = "") {
  return searchPath
    .split(delimiter)
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, name))
    .filter(isProgram);
}

/** @param {string} file */
function isProgram(file) {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
