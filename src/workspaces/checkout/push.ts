import { messageOf, TandemError } from "../../core/errors.ts";
import type { Commit, Pushed } from "../../core/ports/changes.ts";
import { valuesOf } from "../git/config.ts";
import { asOwner, type Git } from "../git/host-git.ts";
import type { Repository } from "../git/repository.ts";
import { trimmed } from "../git/store.ts";
import { BRANCHES } from "../git/views.ts";
import { updateCheckout } from "./checkout.ts";
import type { CheckoutState } from "./state.ts";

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
  return { remote, url: await trimmed(asOwner(owner)(["remote", "get-url", "--push", "--", remote])) };
}

/** Pushes a checkout's work as its branch, from the owner's repository. Without `authorization`, their own credentials apply. */
export async function pushWork(
  state: CheckoutState,
  { authorization, ...options }: Commit & { authorization?: string },
): Promise<Pushed> {
  const { owner, repository, checkout } = state;
  const { branch, workspace } = checkout;
  const { remote, url } = await pushTarget(owner, repository);
  const commit = await state.commitAll(options);
  await state.handOver(commit);
  // First, so that the agent's branch has the commit however the push ends, and a later push can follow this one.
  await state.advance(commit);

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
  const quiet = ["-c", "advice.pushUpdateRejected=false", "-C", workspace];
  const push = (...more: string[]) =>
    asOwner(owner)(
      [
        ...quiet,
        ...protocols,
        "push",
        "--quiet",
        "--no-follow-tags",
        "--recurse-submodules=no",
        ...more,
        "--",
        remote,
        `${commit}:${BRANCHES}${branch}`,
      ],
      {
        env: header || {},
        onStderr: (text) => (said = text),
      },
    );
  const isBehind = () => /non-fast-forward|fetch first|stale info/.test(said);
  await push()
    // After an amend or an undo, what Tandem itself pushed may be replaced. Nobody else's commits may.
    .catch((error) =>
      isBehind() && checkout.pushed ? push(`--force-with-lease=${branch}:${checkout.pushed}`) : Promise.reject(error),
    )
    .catch((error) => {
      const advice = isBehind()
        ? `${remote}/${branch} has commits that this thread lacks. Fetch them, and ask the agent to merge them.`
        : `${messageOf(error)} Check that \`git push\` works in that folder, or store a token for the host with \`tandem secret set --for\`.`;
      throw new TandemError("conflict", `The push from ${workspace} to ${remote} failed: ${advice}`);
    });
  await updateCheckout(checkout, { pushed: commit });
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
