import { isWithin, type Sandbox } from "../core/ports/sandbox.ts";
import { type Parse, parseConfig, type Setting } from "./git/config.ts";
import { createHostGit } from "./git/host-git.ts";
import { readUserConfiguration } from "./git/run-by-git.ts";

const MAX_REMEMBERED = 2000;

export type Tools = ReturnType<typeof createTools>;

/** What looking at a workspace takes of the host. `privateRoot` is the real path of the agents' private folders. */
export function createTools({ hostProgram }: Pick<Sandbox, "hostProgram">, privateRoot: () => string) {
  const git = createHostGit(() => hostProgram("git"));
  const parsed = new Map<string, Setting[]>();

  /** A workspace is looked at every second or so, and its configurations seldom change. */
  async function parse(text: string): ReturnType<Parse> {
    const settings = parsed.get(text) ?? (await parseConfig(git, text));
    if (parsed.size >= MAX_REMEMBERED) parsed.clear();
    if (settings && text.length < 2 ** 14) parsed.set(text, settings);
    return settings;
  }

  return {
    git,
    parse,
    find: () => hostProgram("find"),
    userConfiguration: () => readUserConfiguration(parse),
    isPrivate: (path: string) => isWithin(path, privateRoot()),
  };
}
