import { ProgramFailed } from "../../sandbox/child.ts";
import type { Git } from "./host-git.ts";

/** A key, with its section and name in lower case, and its value. A key may stand alone, which means true. */
export type Setting = [key: string, value: string | null];

/** Undefined for a text that git does not accept. */
export type Parse = (text: string) => Promise<Setting[] | undefined>;

/** Has git parse the text of a configuration file, following no include. */
export async function parseConfig(git: Git, text: string): ReturnType<Parse> {
  const listing = await git(["config", "--no-includes", "--file", "-", "--list", "-z"], { input: text }).catch(
    (error) => {
      if (!(error instanceof ProgramFailed)) throw error;
    },
  );
  return listing?.split("\0").slice(0, -1).map(toSetting);
}

function toSetting(line: string): Setting {
  const end = line.indexOf("\n");
  return end < 0 ? [line, null] : [line.slice(0, end), line.slice(end + 1)];
}

export function formatConfig(settings: Setting[]): string {
  const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  let previous = "";
  const lines = settings.flatMap(([key, value]) => {
    const [, section, subsection, name] = /^([^.]*)\.(?:(.*)\.)?([^.]*)$/s.exec(key) ?? [];
    if (!section) return [];
    const header = subsection === undefined ? `[${section}]` : `[${section} ${quoted(subsection)}]`;
    const line = value === null ? `\t${name}` : `\t${name} = ${/^[\w./:@*+-]+$/.test(value) ? value : quoted(value)}`;
    const isNewSection = header !== previous;
    previous = header;
    return isNewSection ? [header, line] : [line];
  });
  return lines.map((line) => `${line}\n`).join("");
}

export const valuesOf = (settings: Setting[], key: string) =>
  settings.filter(([name]) => name === key).map(([, value]) => value ?? "true");

export const usesSha256 = (settings: Setting[]) => valuesOf(settings, "extensions.objectformat").at(-1) === "sha256";

/** The settings that say how a new git folder is laid out. */
export const layoutSettings = ({ isSha256 = false, isBare = true }): Setting[] => [
  ["core.repositoryformatversion", isSha256 ? "1" : "0"],
  ["core.bare", `${isBare}`],
  ...(isSha256 ? [["extensions.objectformat", "sha256"] satisfies Setting] : []),
];
