import { describe, expect, test } from "vitest";
import { addCoder, FIRST_COMMIT, ownersFolder, refused } from "../support/owners-git.ts";
import { mount } from "../support/sandbox-host.ts";
import { shareTandem } from "../support/shared-tandem.ts";
import { slowTest } from "../support/slow-test.ts";
import { connect } from "../support/terminal.ts";
import { USUAL_SETTINGS } from "../support/users.ts";

const commit = (name) => `echo ${name} >${name}; git add ${name}; git commit -qm ${name}`;
const subjects = (ref = "HEAD") => `git log --format=%s ${ref} | xargs`;
const BRANCHES = "git for-each-ref --format='%(refname:short)' refs/heads | xargs";

describe.each(USUAL_SETTINGS)("an agent's own git folder, under %s as %s", (backend, user) => {
  const shared = shareTandem({ user, env: { TANDEM_SANDBOX: backend } });

  test("commits, branches, tags and staged changes pass both ways, and everyday git works inside", async () => {
    using owner = ownersFolder(user);
    const origin = `${owner.root}/origin.git`;
    await owner.sh(`${FIRST_COMMIT}; git init -q --bare ${origin}; echo staged >staged; git add staged`);
    await owner.sh("mkdir .claude; echo {} | tee .claude/settings.json >.claude/settings.local.json");
    const config = await owner.sh("cat .git/config");
    const agent = await addCoder(shared, { workspace: owner.project, mounts: [mount(origin, "rw")] });

    await agent.run(`
      git add -A; git commit -qm staged; git tag -am Release v1; git remote add origin ${origin}
      git switch -qc draft; ${commit("a")}; git branch -m feat; git push -qu origin feat; git pull -q
      echo two >file; git stash -q; git stash pop -q; git add file
      git worktree add -q ~/side -b side; cd ~/side; ${commit("b")}`);
    expect(
      await owner.sh(`${BRANCHES}; git status -sb -uno; ${subjects()}; ${subjects("side")}; git describe main`),
    ).toBe(["feat main side", "## feat", "M  file", "a staged First", "b a staged First", "v1"].join("\n"));
    expect(await owner.sh(`git fsck --strict --no-dangling; cat .git/config; ls -A | xargs`)).toBe(
      `${config}\n.claude .git a file staged`,
    );
    expect(await owner.sh("git ls-files .claude")).toBe(".claude/settings.json");
    expect(await owner.sh(`cd ${origin}; ${subjects("feat")}`)).toBe("a staged First");

    await owner.sh(
      `git commit -qm two; git switch -qc next; ${commit("c")}; git config user.name Kim; echo '*.log' >>.git/info/exclude`,
    );
    expect(await agent.run(`touch x.log; git status -sb; ${subjects()}; git config user.name; git remote`)).toBe(
      ["## next", "c two a staged First", "Kim", "origin"].join("\n"),
    );
    expect(await agent.notices()).toEqual([]);
  });

  slowTest("a work tree and its submodules work, also one that the agent adds", async () => {
    using owner = ownersFolder(user);
    const [library, twig] = [`${owner.root}/library`, `${owner.root}/twig`];
    await owner.sh(`
      mkdir ${library}; (cd ${library}; ${FIRST_COMMIT}); ${FIRST_COMMIT}
      git submodule add -q ${library} lib; git commit -qm lib; git worktree add -q ${twig}; cd ${twig}; git submodule update -q --init
      git -C lib config core.hooksPath hooks`);
    const agent = await addCoder(shared, { workspace: twig, mounts: [mount(library, "ro")] });

    const allowed = await agent.run(`
      (cd lib; git switch -qc fix; ${commit("a")}); git -c protocol.file.allow=always submodule add -q ${library} more
      (cd more; ${commit("b")}); git commit -qam Bump; git submodule status >/dev/null
      git switch -q --recurse-submodules -c next; git reset -q --hard --recurse-submodules; git -C lib switch -q fix; git switch -q twig
      ${refused(`cat ${owner.project}/file`)}`);
    expect(allowed).toBe("");
    const look = `git status --short; ${subjects()}; (cd lib; ${subjects()}); cd more; ${subjects()}`;
    expect(await owner.sh(`git status -sb; cd ${twig}; ${look}`)).toBe("## main\nBump lib First\na First\nb First");
    expect(await agent.run(`(cd more; ${commit("c")}); git commit -qam Again; ${look}`)).toBe(
      await owner.sh(`cd ${twig}; ${look}`),
    );
    expect(await owner.sh(`cd ${twig}; ${look}`)).toBe("Again Bump lib First\na First\nc b First");
    expect(await agent.notices()).toEqual([]);
  });
});

describe("when the owner and the agent disagree", () => {
  const shared = shareTandem();

  test("nothing of the owner's is overwritten, and both are told where the agent's work is", async () => {
    using owner = ownersFolder();
    await owner.sh(FIRST_COMMIT);
    const agent = await addCoder(shared, { workspace: owner.project });
    const aside = `tandem/${agent.name}/main`;

    await agent.runAround(owner, { before: commit("theirs"), meanwhile: () => owner.sh(commit("mine")) });
    expect(await owner.sh(`${subjects()}; ${subjects(aside)}; git status -s`)).toBe(
      "mine First\ntheirs First\n?? theirs",
    );
    expect(await agent.notices()).toEqual([
      expect.stringMatching(`on the branch \`${aside}\`, since \`main\` was also moved`),
    ]);

    expect(await agent.run(`${subjects()}; git commit -q --amend -m amended`)).toBe("mine First");
    expect(agent.calls.at(-1).json).toContain(aside);
    expect(await owner.sh(`${subjects()}; ${subjects(`${aside}-2`)}`)).toBe("mine First\namended First");

    await agent.run(`git branch -m main trunk; git switch -qc draft; ${commit("a")}`);
    await agent.run("git commit -q --amend -m b");
    await agent.run("git branch -m final");
    expect(await owner.sh(`${BRANCHES}; ${subjects()}`)).toBe(`final main ${aside} ${aside}-2 trunk\nb mine First`);

    await owner.sh("echo precious >file; echo notes >HEAD");
    await agent.run("git stash -qu");
    const [, stash] = /from `(refs\/tandem\/\S+)`/.exec((await agent.notices()).at(-1));
    expect(await owner.sh(`git stash apply -q ${stash}; cat file HEAD; rm HEAD`)).toBe("precious\nnotes");

    await agent.runAround(owner, {
      meanwhile: () => owner.sh("echo staged >file; git add file"),
      after: "echo other >file; git commit -qam other",
    });
    expect(await owner.sh(`git show :file; ${subjects()}`)).toBe("staged\nb mine First");
    expect((await agent.notices()).at(-1)).toContain(`tandem/${agent.name}/final`);
  });

  slowTest(
    "commits go on crossing after the owner prunes or moves the repository, and after the agent deepens it",
    async () => {
      using owner = ownersFolder();
      const origin = `${owner.root}/origin`;
      await owner.sh(
        `mkdir ${origin}; (cd ${origin}; ${FIRST_COMMIT}; ${commit("x")}); git clone -q --depth 1 file://${origin} app`,
      );
      const agent = await addCoder(shared, { workspace: owner.project, mounts: [mount(origin, "ro")] });

      await agent.run(
        `cd app; git fetch -q --unshallow; git switch -qc old HEAD~; ${commit("a")}; git switch -qc gone; ${commit("b")}`,
      );
      await owner.sh(`cd app; git checkout -q old; git branch -qD gone; git commit -q --amend -m A; git config alias.mine status
      git reflog expire --expire=now --all; git gc -q --prune=now`);
      await agent.runAround(owner, { before: `(cd app; ${commit("c")})`, meanwhile: () => owner.sh("mv app moved") });
      expect(await agent.notices()).toEqual([expect.stringContaining("moved or removed")]);

      expect(await agent.run(`cd moved; ${BRANCHES}`)).toBe("main old");
      expect(await owner.sh(`cd moved; ${subjects()}; git mine -s`)).toBe("c A First");
    },
  );

  slowTest("the contents that Git LFS keeps cross both ways, if they are true to their names", async () => {
    using owner = ownersFolder();
    const store = (text, named = text) =>
      `id=$(echo ${named} | sha256sum | cut -c-64); at=.git/lfs/objects/\${id:0:2}/\${id:2:2}; mkdir -p $at; echo ${text} >$at/$id`;
    await owner.sh(`${FIRST_COMMIT}; ${store("owners")}`);
    const agent = await addCoder(shared, { workspace: owner.project });

    const borrowed = 'cat "$(dirname "$(cat .git/objects/info/alternates)")"/lfs/objects/*/*/*';
    expect(await agent.run(`${store("agents")}; ${store("forged", "other")}; ${commit("a")}; ${borrowed}`)).toBe(
      "owners",
    );
    expect(await owner.sh("sort .git/lfs/objects/*/*/*")).toBe("agents\nowners");
  });

  slowTest("the shell is told too, also of what a terminal left before a restart", async () => {
    using owner = ownersFolder();
    await owner.sh(FIRST_COMMIT);
    const { name } = await addCoder(shared, { workspace: owner.project });
    const { tandem } = shared;
    using shell = await connect(tandem, `/terminal/${name}?mode=shell`);
    shell.type("git commit -q --amend -m Mine; exit\r");
    await shell.ended();
    await expect.poll(() => owner.sh(BRANCHES)).toBe(`main tandem/${name}/main`);
    await tandem.restart();
    expect((await tandem.cli(["ask", name, "hi"])).stderr).toContain(`git reset tandem/${name}/main`);
  });

  test("a git folder that the agent ruins, or an object that it forges, does the owner's no harm", async () => {
    using owner = ownersFolder();
    await owner.sh(FIRST_COMMIT);
    const agent = await addCoder(shared, { workspace: owner.project });

    await agent.run(`
      hooks=$(printf '100755 blob %s\\tconfig\\n' $(git rev-parse HEAD:file) | git mktree)
      git branch forged $(git commit-tree -m Forged $(printf '040000 tree %s\\t.git\\n' $hooks | git mktree))`);
    expect(await agent.notices()).toEqual([expect.stringContaining("hasDotgit")]);

    await agent.run("rm -rf .git/*");
    expect((await agent.notices()).at(-1)).toContain("was damaged");
    await agent.run(commit("a"));
    expect(await owner.sh(`git fsck --strict --no-dangling; ${BRANCHES}; ${subjects()}`)).toBe("main\na First");
  });
});
