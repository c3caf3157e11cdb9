import { expect, test } from "vitest";
import { accessOn, hostWith, mount } from "../../test/support/sandbox-host.ts";

const repository = (git) => [`${git}/HEAD`, `${git}/config`, `${git}/hooks/`];
const host = hostWith(
  ...repository("/main/.git"),
  "/main/.git/worktrees/tree/commondir = ../..\n",
  "/main/.git/worktrees/tree/gitdir = /tree/.git\n",
  "/main/.git/modules/lib/sub/config = [core]\n\tworktree = ../../../../lib/sub\n",
  "/main/.git/modules/lib/sub/hooks/",
  "/main/lib/sub/.git = gitdir: ../../.git/modules/lib/sub\n",
  "/tree/.git = gitdir: /main/.git/worktrees/tree\n",
  "/forged/.git = gitdir: /main/.git\n",
  ...["/bare/config", "/bare/hooks/"],
  ...[...repository("/misled/.git"), "/misled/.git/commondir"],
  "/hookless/.git/config",
  "/dangling/.claude/settings.json -> gone",
  ...Array.from({ length: 101 }, (_, index) => `/crowded/.git/modules/${index}/`),
);

test("a writable git folder is protected, with those of its work trees and submodules", () => {
  const mounts = [mount("/main/.git", "rw"), mount("/bare", "rw")];
  expect(accessOn(host, { workspace: "/tree", mounts })).toMatchObject({
    warnings: [],
    readOnly: [
      ...["/tree/.git", "/main/.git/hooks", "/main/.git/config", "/main/.git/worktrees/tree/commondir"],
      ...["/main/.git/modules/lib/sub/hooks", "/main/.git/modules/lib/sub/config", "/bare/hooks", "/bare/config"],
    ],
  });
});

test.each([
  ["/tree", 'Add {"hostPath":"/main/.git","mode":"rw"} to "mounts"'],
  ["/main/lib/sub", 'Add {"hostPath":"/main/.git/modules/lib/sub","mode":"rw"}'],
  ["/forged", "If you wrote its .git file"],
  ["/misled", "/misled/.git/commondir makes git"],
  ["/hookless", "/hookless/.git/hooks does not exist"],
  ["/dangling", "which the agent can create"],
  ["/crowded", "over 100 work trees"],
])("the workspace %s gets a warning, and nothing more", (workspace, words) => {
  const { grants, warnings } = accessOn(host, { workspace });
  expect(warnings).toContainEqual(expect.stringContaining(words));
  expect(grants).toHaveLength(1);
});
