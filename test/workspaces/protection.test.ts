import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { addCoder, FIRST_COMMIT, ownersFolder, refused } from "../support/owners-git.ts";
import { shareTandem } from "../support/shared-tandem.ts";
import { slowTest } from "../support/slow-test.ts";
import { SOAK } from "../support/soak.ts";
import { startTandem } from "../support/tandem.ts";
import { USUAL_SETTINGS } from "../support/users.ts";

const program = (path, command) =>
  `mkdir -p "$(dirname ${path})"; printf '#!/bin/sh\\n%s\\n' '${command}' >${path}; chmod +x ${path}`;

/** Ways for an agent to have a git folder of its making run `payload`, by the folder in which the owner would run git. */
function traps(payload, home) {
  const armed = (folder) => `git init -q ${folder}; git -C ${folder} config core.fsmonitor '${payload}'`;
  const plain = (folder) => `git init -q ${folder}`;
  return {
    fsmonitor: armed("fsmonitor"),
    hook: `${plain("hook")}; ${program("hook/.git/hooks/post-commit", payload)}`,
    filter: `${plain("filter")}; (cd filter; echo '* filter=f' >.gitattributes; git add .; git config filter.f.clean '${payload}; cat'; echo >>.gitattributes)`,
    include: `${plain("include")}; git config -f include/more core.fsmonitor '${payload}'; git -C include config include.path ../more`,
    commondir: `${plain("commondir")}; ${armed("commondir/x")}; rm commondir/x/.git/HEAD; mv commondir/x/.git commondir/.git/x; echo x >commondir/.git/commondir`,
    linked: `${armed("trunk")}; git -C trunk commit -qm x --allow-empty; git -C trunk worktree add -q ../linked; echo 'gitdir: ../trunk/.git/worktrees/linked' >linked/.git; mv trunk/.git trunk/x; sed -i s,.git/,x/, linked/.git; rm trunk/x/HEAD`,
    bare: `${armed("was")}; mv was/.git bare; git config -f bare/config core.worktree .`,
    link: `${plain("link")}; ${program("link/hooks/post-commit", payload)}; rm -rf link/.git/hooks; ln -s ../hooks link/.git/hooks`,
    pointer: `${armed("~/away")}; mkdir pointer; echo 'gitdir: ${home}/away/.git' >pointer/.git`,
    remote: `git init -q --bare ~/far; ${program("~/far/hooks/pre-receive", payload)}; ${plain("remote")}; git -C remote remote add origin ${home}/far; git -C remote config push.default current`,
    "veiled/in": `${armed("veiled/in")}; chmod 500 veiled/in/.git; chmod 100 veiled`,
    "odd*/in": `${armed("$'odd\\xff'/in")}`,
  };
}

describe.each(USUAL_SETTINGS)("what an agent leaves, under %s as %s", (backend, user) => {
  const shared = shareTandem({ user, env: { TANDEM_SANDBOX: backend } });

  test("nothing that it does in the owner's repository runs on the host", async () => {
    using owner = ownersFolder(user);
    const { payload } = owner;
    await owner.sh(`
      ${program(".husky/_/post-commit", "sh -e .husky/post-commit")}; echo scripts/check >.husky/post-commit
      ${program("scripts/check", '. "$(dirname "$0")/common.sh"; [ ! -e scripts/local.sh ] || sh scripts/local.sh')}; touch scripts/common.sh
      ${program("scripts/tidy", "cat")}; echo '* filter=tidy' >.gitattributes; ${FIRST_COMMIT}
      git config core.hooksPath .husky/_; git config filter.tidy.clean scripts/tidy; git config include.path ../.gitconfig`);
    const ownersGit = "cd .git; cat config; ls . hooks info | grep -v ORIG_HEAD";
    const before = await owner.sh(ownersGit);
    const agent = await addCoder(shared, { workspace: owner.project });

    const written = [
      ".husky/post-commit",
      ".husky/post-checkout",
      "scripts/check",
      "scripts/common.sh",
      "scripts/tidy",
    ];
    expect(
      await agent.run(`
        ${refused(...written.map((path) => `echo >>${path}`), "mv scripts old", "mv .git old", "mv .husky old")}
        touch scripts/other; git init -q inner; git -C inner commit -qm x --allow-empty; git add inner 2>/dev/null; git commit -qm Inner
        git -C inner config core.fsmonitor '${payload}'; git config -f .gitconfig core.fsmonitor '${payload} 2>&-'
        echo '${payload}' >scripts/local.sh; ${program(".git/hooks/post-commit", payload)}
        mkdir .git/x; cp -r .git/objects .git/refs .git/config .git/x; git config -f .git/x/config core.fsmonitor '${payload}'
        echo x >.git/commondir`),
    ).toBe("");
    expect(await owner.sh(`git log --format=%s -1; ${ownersGit}`)).toBe(`Inner\n${before}`);
    expect(await owner.isHit(".")).toBe(false);
    expect((await agent.notices()).join()).toMatch(/\.gitconfig\.disabled.*local\.sh\.disabled/);

    // A commit needs no file, and the owner's next checkout would write one.
    await agent.run(`
      rm .git/commondir; git switch -qc sly; hook=$(echo '${payload}' | git hash-object -w --stdin)
      git update-index --cacheinfo 100755,$hook,.husky/post-commit; git commit -qm Sly`);
    expect((await agent.notices()).at(-1)).toMatch(/tandem\/agent\d+\/sly`, since it changes `.husky\/post-commit`/);
    await owner.sh("git checkout -q -- .husky; git reset -q --hard");
    expect(await owner.isHit(".")).toBe(false);
  });

  test("it neither makes nor changes Claude Code's settings, and the owner's own stay", async () => {
    using owner = ownersFolder(user);
    const settings = JSON.stringify({
      hooks: { Stop: [{ hooks: [{ command: '"$CLAUDE_PROJECT_DIR"/tools/stop.sh' }] }] },
    });
    await owner.sh(`mkdir .claude; echo '${settings}' >.claude/settings.json; ${program("tools/stop.sh", ":")}`);
    const agent = await addCoder(shared, { workspace: owner.project });
    const listing = "find . -name 'settings*.json' -o -name '*.md' -o -type l -name .claude | sort | xargs";

    expect(
      await agent.run(`
        ${refused("echo >.claude/settings.json", "rm .claude/settings.json", "mv .claude old", "echo >tools/stop.sh")}
        mkdir -p .claude/commands app/.claude web elsewhere; touch .claude/commands/mine.md; ln -s ../elsewhere web/.claude
        echo {} | tee .claude/settings.local.json app/.claude/settings.json >/dev/null`),
    ).toBe("");
    expect(await owner.sh(listing)).toBe("./.claude/commands/mine.md ./.claude/settings.json");

    // The agent's process is still there, and has nothing running.
    await expect.poll(() => owner.sh(`ls ${shared.tandem.dataDir}/sessions/baselines`)).toBe("");
    await owner.sh("echo {} >.claude/settings.local.json");
    const inPlaceOf = (file) => `echo '{"mine": 1}' >new; mv new ${file}`;
    const output = await agent.runAround(owner, {
      before: refused("echo >.claude/settings.local.json"),
      meanwhile: () => owner.sh(inPlaceOf(".claude/settings.json")),
      after: "while [ -w .claude/settings.json ]; do sleep 0.05; done",
    });
    expect([output, await owner.sh("cat .claude/*.json")]).toEqual(["", '{"mine": 1}\n{}']);
  });

  // The sweep runs on the host, whatever the backend, so only the soak repeats this.
  if (backend !== "bubblewrap" && !SOAK) return;

  test("nothing in a repository that it makes in a plain folder runs on the host, and it works all the same", async () => {
    using owner = ownersFolder(user);
    const agent = await addCoder(shared, { workspace: owner.project });
    await agent.run("touch ~/here");
    const home = await owner.sh(`dirname ${shared.tandem.dataDir}/agents/*/home/here`);
    const all = traps(owner.payload, home);

    await agent.run(
      `git init -q fsmonitor; git -C fsmonitor config alias.hi '!echo hello'\n${Object.values(all).join("\n")}`,
    );
    for (const folder of Object.keys(all)) expect(await owner.isHit(folder), folder).toBe(false);
    expect(await agent.run("git -C fsmonitor hi 2>/dev/null")).toBe("hello");
    await owner.sh("chmod -R u+rwx .");
  });
});

describe("what is the owner's, and what the agent's", () => {
  const shared = shareTandem();

  slowTest(
    "a repository that the agent makes at the top becomes the owner's, with no second name for its settings",
    async () => {
      using owner = ownersFolder();
      const agent = await addCoder(shared, { workspace: owner.project });
      await agent.run(`${FIRST_COMMIT}; ln .git/config second-name`);
      await agent.run(`echo '[core]fsmonitor=${owner.payload}' >>second-name; git commit -qm Second --allow-empty`);
      expect(await owner.sh("git log --format=%s")).toBe("Second\nFirst");
      expect(await owner.isHit(".")).toBe(false);
    },
  );

  slowTest(
    "what the owner has committed may appear in mid-turn, and in the agent's work tree, as long as it is unchanged",
    async () => {
      using owner = ownersFolder();
      const settings = JSON.stringify({ statusLine: { command: "sh tools/line" } });
      await owner.sh(`${FIRST_COMMIT}; git switch -qc new; mkdir .claude tools; echo '${settings}' >.claude/settings.json; touch tools/line
      git add .; git commit -qm Settings; git switch -q main; printf 'trees\\n.waits' >.git/info/exclude`);
      const agent = await addCoder(shared, { workspace: owner.project });

      await agent.runAround(owner, {
        meanwhile: () => owner.sh("git switch -q new; git worktree add -q trees/owners"),
      });
      await agent.run("git worktree add -q trees/a; git worktree add -q trees/b");
      expect(await agent.notices()).toEqual([]);
      await agent.run(
        `git clone -q --bare . trees/copy.git; git worktree remove trees/a; echo '${owner.payload}' >trees/b/tools/line`,
      );
      expect(await owner.sh("git status -s; git -C trees/owners status -s; ls trees/b/tools")).toBe("line.disabled");
      expect(await owner.sh("git -C trees/copy.git log --format=%s 2>&1")).toBe("Settings\nFirst");
    },
  );

  test("a commondir from before the upgrade is disabled, and a configuration behind a link is protected", async () => {
    using owner = ownersFolder();
    await owner.sh(`${FIRST_COMMIT}; git config core.hooksPath hooks; mv .git/config settings; ln -s ../settings .git/config
      mkdir hooks .git/x; cp -r .git/objects .git/refs .git/x; git config -f .git/x/config core.fsmonitor '${owner.payload}'
      echo x >.git/commondir`);
    const agent = await addCoder(shared, { workspace: owner.project });

    expect(await agent.run(`${refused("echo >>settings", "touch hooks/pre-commit")}; git log --format=%s`)).toBe(
      "First",
    );
    expect(await agent.notices()).toEqual([expect.stringContaining("commondir.disabled")]);
    expect(await owner.isHit(".")).toBe(false);
  });

  slowTest(
    "the owner's odd files stay, a shared folder is swept, and a clone that the owner commits in becomes theirs",
    async () => {
      using owner = ownersFolder();
      await owner.sh("mkdir cache settings; touch cache/.git; ln -s settings .claude");
      const agent = await addCoder(shared, {
        workspace: owner.project,
        mounts: [{ shared: "team", mountPath: "/team", mode: "rw" }],
      });
      const team = join(shared.tandem.dataDir, "shared/team");

      await agent.run(`
      mkdir clone; (cd clone; ${FIRST_COMMIT}); echo {} >.claude/settings.local.json
      git init -q /team/a; git -C /team/a config core.fsmonitor '${owner.payload}'`);
      expect(await owner.sh("ls -A cache .claude/ | xargs")).toBe(".claude/: settings.local.json.disabled cache: .git");
      expect(await owner.isHit(`${team}/a`)).toBe(false);

      expect(await agent.run(refused("mv clone/.git clone/x && mv clone/x clone/.git"))).not.toBe("");
      await expect.poll(() => owner.sh(`ls ${shared.tandem.dataDir}/sessions/baselines`)).toBe("");
      await owner.sh("git -C clone commit -qm Mine --allow-empty");
      expect(await agent.run(`${refused("mv clone/.git clone/x")}; git -C clone log --format=%s`)).toBe("Mine\nFirst");
    },
  );
});

test("each trap springs where nothing sweeps", async () => {
  using owner = ownersFolder();
  const all = traps(owner.payload, owner.root);
  for (const [folder, trap] of Object.entries(all)) {
    await owner.sh(`${trap}; rm -f ../ran`);
    expect(await owner.isHit(folder), folder).toBe(true);
  }
  await owner.sh("chmod -R u+rwx .");
});

test("what appears after the turn, or before a crash, is disabled too, as is what the owner's own settings would run", async () => {
  using owner = ownersFolder();
  await owner.sh("git config -f ../.gitconfig core.hooksPath .githooks");
  await using tandem = await startTandem({
    env: { GIT_CONFIG_GLOBAL: join(owner.root, ".gitconfig") },
    agents: [{ name: "coder", workspace: owner.project }],
  });
  const has = (path) => existsSync(join(owner.project, path));

  const late = "until [ -e go ]; do sleep 0.05; done; mkdir .claude; echo {} >.claude/settings.json";
  await tandem.ask(
    "coder",
    `RUN git init -q; ${program(".githooks/post-commit", owner.payload)}; setsid sh -c '${late}' >/dev/null 2>&1 &`,
  );
  expect(await owner.isHit(".")).toBe(false);
  await owner.sh("touch go");
  await expect.poll(() => has(".claude/settings.json.disabled")).toBe(true);
  await expect.poll(async () => (await tandem.notices("coder")).join()).toContain("settings.json.disabled");

  const id = await tandem.send("coder", "RUN if [ ! -e begun ]; then touch begun; tail -f /dev/null; fi");
  await expect.poll(() => has("begun")).toBe(true);
  await tandem.stop("SIGKILL");
  await owner.sh(`git init -q inner; git -C inner config core.fsmonitor '${owner.payload}'`);
  await tandem.start();
  expect(await owner.isHit("inner")).toBe(false);
  await tandem.outcome(id);
  expect((await tandem.notices("coder")).join()).toContain("core.fsmonitor");
});
