import type { Setting } from "../git/config.ts";

/** The settings that `init`, `clone` and everyday work make, none of which names a program or a file. */
const HARMLESS = [
  /^core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)$/,
  /^core\.(autocrlf|eol|safecrlf|quotepath|abbrev|sparsecheckout|sparsecheckoutcone)$/,
  /^extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees)$/,
  /^(user\.(name|email)|init\.defaultbranch|commit\.gpgsign|index\.sparse|gc\.auto|lfs\.repositoryformatversion)$/,
  /^(pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|receive\.deny(nonfastforwards|deletes))$/,
  /^remote\..+\.(fetch|push|tagopt|mirror|prune)$/,
  /^branch\..+\.(merge|rebase|description)$/,
  /^submodule\.((.+\.)?active|.+\.branch)$/,
];
const ADDRESSES = /^(remote\..+\.(url|pushurl)|submodule\..+\.url|branch\..+\.(remote|pushremote))$/;
/** With these even `git log` fetches, and git runs what a repository on the same machine tells it to. */
const LAZY_FETCH = /^remote\..+\.(promisor|partialclonefilter)$/;
const ON_NETWORK = /^((https?|ssh|git):\/\/|[\w.@-]+:(?!:|\/\/))/;

/** What the meaning of a path in a configuration depends on. */
export interface Surroundings {
  /** Whether this is a work tree whose `.git` leads back to the configuration's git folder. */
  isOwnWorkTree(path: string): boolean;
  /** Whether a repository at this path would be one that an agent can write, and that is never swept. */
  isUnswept(path: string): boolean;
}

/** Splits a configuration that an agent wrote into what the owner's git may read, and the rest. */
export function splitSettings(settings: Setting[], { isOwnWorkTree, isUnswept }: Surroundings) {
  const urls = settings.filter(([key]) => /^remote\..+\.url$/.test(key));

  function isHarmless([key, value]: Setting): boolean {
    const text = value ?? "";
    if (key === "core.worktree") return isOwnWorkTree(text);
    if (LAZY_FETCH.test(key)) {
      const own = urls.filter(([name]) => name === key.replace(/\w+$/, "url"));
      return own.length > 0 && own.every(([, url]) => ON_NETWORK.test(url ?? ""));
    }
    if (!ADDRESSES.test(key)) return HARMLESS.some((pattern) => pattern.test(key));
    if (ON_NETWORK.test(text)) return true;
    const path = text.replace(/^file:\/\/(?=\/[^%]*$)/, "");
    // A colon would name a remote helper, and a tilde a home folder.
    return !/^~|^[^/]*:/.test(path) && !isUnswept(path) && !isUnswept(`${path}.git`);
  }

  const { harmless = [], others = [] } = Object.groupBy(settings, (one) => (isHarmless(one) ? "harmless" : "others"));
  return { harmless, others };
}
