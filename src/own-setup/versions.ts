import { parse as parseToml } from "smol-toml";
import { hasCode, messageOf } from "../core/errors.ts";
import { readSmallFile } from "../core/files.ts";
import { decodeText, oneLine } from "../core/text.ts";

/** A version as a file asks for it. */
export type Pin = { version: string; file: string } | undefined;

const NEWEST = /^(latest|node|stable|system|lts|lts\/\*|lts-latest)$/;

const newestFirst = (one: string, other: string) => other.localeCompare(one, "en", { numeric: true });

/** Reads the files in which projects and managers name versions, and matches those with what is installed. */
export function createVersions(warn: (text: string) => void) {
  function read<Result>(file: string, parse: (text: string) => Result): Result | undefined {
    try {
      return parse(decodeText(readSmallFile(file, 1)));
    } catch (error) {
      if (!hasCode(error, "ENOENT", "ENOTDIR"))
        warn(`${file} cannot be read. ${oneLine(messageOf(error).split("\n")[0] ?? "", 200)}`);
      return undefined;
    }
  }

  const wordsIn = (file: string) =>
    read(file, (text) => text.split(/[\r\n]/).map((line) => line.replace(/#.*/, "").match(/\S+/g) ?? [])) ?? [];
  const pin = (file: string, version: unknown): Pin =>
    typeof version === "string" || typeof version === "number"
      ? { file, version: oneLine(`${version}`, 100) }
      : undefined;
  const toml = (file: string, pick: (table: Record<string, unknown>) => unknown) =>
    pin(
      file,
      read(file, (text) => pick(parseToml(text))),
    );
  /** mise keeps `npm:prettier` as `npm-prettier`, and asdf has longer names for two. */
  const folderOf = (tool: string) =>
    ({ nodejs: "node", golang: "go" })[tool] ?? tool.replace(/^core:|@/g, "").replace(/[:/]/g, "-");

  return {
    toml,
    plain: (file: string) => pin(file, wordsIn(file).flat()[0]),

    /** What each of mise's and asdf's files says of one tool. */
    pinned: (tool: string, files: string[]) =>
      files.map((file) => {
        if (!file.endsWith(".toml"))
          return pin(file, wordsIn(file).find(([name = ""]) => folderOf(name) === tool)?.[1]);
        return toml(file, ({ tools }) => {
          const [first] = [Object.entries(tools ?? {}).find(([name]) => folderOf(name) === tool)?.[1]].flat();
          return Object(first).version ?? first;
        });
      }),

    /** Tries the pins in order, and gives the newest installed version that fits one. If none fits, the newest of all. */
    choose(manager: string, installed: string[], pins: Pin[]): string | undefined {
      // A name such as pypy3.10 or nightly comes after the numbered ones.
      const [numbered = [], named = []] = [true, false].map((has) =>
        installed.filter((one) => /^v?\d/.test(one) === has),
      );
      const sorted = [...numbered.sort(newestFirst), ...named.sort(newestFirst)];
      for (const { version, file } of pins.filter((pin) => pin !== undefined)) {
        const wanted = version.replace(/^v(?=\d)|\.x$/g, "");
        const fits = (one: string) => /^([.-]|$)/.test(one.slice(wanted.length)) && one.startsWith(wanted);
        const found = sorted.find((one) => fits(one.replace(/^v(?=\d)/, "")));
        if (found) return found;
        if (NEWEST.test(version)) break;
        if (sorted.length > 0)
          warn(`${file} asks for ${version}, which ${manager} has not installed. Install it to have it offered.`);
      }
      return sorted[0];
    },
  };
}
