import { messageOf, TandemError } from "../../core/errors.ts";
import type { Commit, Pushed } from "../../core/ports/changes.ts";
import { valuesOf } from "../git/config.ts";
import { asOwner, type Git } from "../git/host-git.ts";
import type { Repository } from "../git/repository.ts";
import { lineOf } from "../git/store.ts";
import { BRANCHES } from "../git/views.ts";
import type { Work } from "./work.ts";

/** The remote that the owner's own `git push` would use for a new branch. */
export async function pushTarget(
  owner: Git,
  { config, workTree }: Repository,
): Promise<{ remote: string; url: string }> {
  const remotes = config.flatMap(([key]) => /^remote\.(.+)\.url$/.exec(key)?.[1] ?? []);
  const remote = [...valuesOf(config, "remote.pushdefault"), "origin", ...remotes].find((name) =>
    remotes.includes(name),
  );
  if (!remote)
    throw new TandemError(
      "conflict",
      `${workTree} has no remote to push to. Add one with \`git remote add origin URL\`.`,
    );
  return { remote, url: await lineOf(asOwner(owner)(["remote", "get-url", "--push", "--", remote])) };
}

/** Pushes a checkout's work as its branch, from the owner's repository. Without `authorization`, their own credentials apply. */
export async function pushWork(
  work: Work,
  { authorization, ...options }: Commit & { authorization?: string },
): Promise<Pushed> {
  const { owner, repository, checkout } = work;
  const { branch, workspace } = checkout;
  const { remote, url } = await pushTarget(owner, repository);
  const commit = await work.commitAll(options);
  await work.handOver(commit);
  // First, so that the agent's branch has the commit however the push ends, and a later push can follow this one.
  await work.advance(commit);

  let said = "";
  const protocols = ["https", "http", "ssh", "file"].flatMap((name) => ["-c", `protocol.${name}.allow=always`]);
  // Variables do not show in the list of processes, as arguments do.
  const header = authorization && {
    ...{
      GIT_CONFIG_COUNT: "2",
      GIT_CONFIG_KEY_0: `http.${url}.extraHeader`,
      GIT_CONFIG_VALUE_0: `Authorization: ${authorization}`,
    },
    ...{ GIT_CONFIG_KEY_1: "http.followRedirects", GIT_CONFIG_VALUE_1: "false" },
  };
  const push = [
    "push",
    "--quiet",
    "--no-follow-tags",
    "--recurse-submodules=no",
    "--",
    remote,
    `${commit}:${BRANCHES}${branch}`,
  ];
  await asOwner(owner)(["-C", workspace, ...protocols, ...push], {
    env: header || {},
    onStderr: (text) => (said = text),
  }).catch((error) => {
    const fix = /non-fast-forward|fetch first/.test(said)
      ? `Ask the agent to merge ${remote}/${branch} first.`
      : "Check that `git push` works in that folder, or store a token for the host with `tandem secret set --for`.";
    throw new TandemError("conflict", `The push from ${workspace} to ${remote} failed: ${messageOf(error)} ${fix}`);
  });
  return { remote, branch, commit, pullRequestUrl: pullRequestUrl(url, branch, said) };
}

/** The link that the forge has printed, or else the place where GitHub, Gitea and Forgejo have that page. */
export function pullRequestUrl(remoteUrl: string, branch: string, said: string): string | undefined {
  const links = said.matchAll(/^remote:.*?(https?:\/\/\S+)/gm).map(([, link = ""]) => link);
  const printed = links.find((link) => /\/(pulls?|compare|merge_requests|pull-requests)\b/.test(link));
  const url = URL.parse(remoteUrl.replace(/^(?:[\w.-]+@)?([\w.-]+):(?!\/\/)\/?/, "ssh://$1/"));
  if (printed || !url?.hostname) return printed;
  const site = url.protocol.startsWith("http") ? url.origin : `https://${url.hostname}`;
  return `${site}${url.pathname.replace(/(\.git)?\/*$/, "")}/compare/${branch}?expand=1`;
}
