// What Linux can imitate of macOS. The Seatbelt profile is read here, and never run.
import { mkdirSync, readFileSync, symlinkSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROJECT, restoreTranscript } from "../src/claude/transcript.ts";
import { NO_REACH } from "../src/core/ports/sandbox.ts";
import { baseEnvironment } from "../src/sandbox/environment.ts";
import { createPrograms, createWritableHistory } from "../src/sandbox/programs.ts";
import { installGitWrapper, policyFor } from "../src/sandbox/runtime/backend.ts";
import { macOSCommand } from "../src/sandbox/runtime/wrap.ts";
import { FIRST_COMMIT, ownersFolder } from "./support/owners-git.ts";
import { accessOn, foldersIn, hostWith } from "./support/sandbox-host.ts";
import { scratchFolder } from "./support/scratch.ts";
import { spawnTandem, startTandem } from "./support/tandem.ts";

const AS_MACOS = 'Object.defineProperty(process, "platform", { value: "darwin" })';

function asMacOS() {
  const { platform } = process;
  Object.defineProperty(process, "platform", { value: "darwin" });
  return { [Symbol.dispose]: () => Object.defineProperty(process, "platform", { value: platform }) };
}

test.each(["workspace", "full"])("under `%s` the profile opens no terminal of the owner's", async (filesystem) => {
  const host = hostWith("/ann/state/git/own/", "/ann/code/.git/objects/", "/ann/code/.claude -> settings");
  const gitFolder = {
    key: "k",
    own: "/ann/state/git/own",
    objects: "/ann/code/.git/objects",
    replaces: "/ann/code/.git",
  };
  const protection = { readOnly: ["/ann/code/.git", "/ann/code/.claude"], gitFolders: [gitFolder] };
  const access = accessOn(host, { filesystem, workspace: "/ann/code" }, { hidden: ["/ann/state"] }, protection);
  const policy = (() => {
    using _ = asMacOS();
    return policyFor({ access, folders: foldersIn("/ann/state"), program: "/claude" }, host);
  })();

  expect(policy.denyRead).toContain(filesystem === "full" ? "/dev" : "/");
  expect(policy.allowWrite).toContain(gitFolder.own);
  expect(policy.denyWrite).toEqual(["/ann/code/.git", "/ann/code/.claude"]);
  const command = await macOSCommand("exec true", policy, [], createPrograms(createWritableHistory()));
  const allowed = command[command.indexOf("-p") + 1]
    .split(/^(?=\()/m)
    .filter((rule) => rule.startsWith("(allow file-read"));
  const devices = allowed.flatMap((rule) => rule.match(/(?<=")\/dev\b[^"]*/g) ?? []);
  expect(devices).toContain("/dev/urandom");
  expect(devices.filter((path) => /^\/dev\/?$|tty|pty|disk/.test(path))).toEqual([]);
});

test("Homebrew's programs come before Apple's stubs, and zsh's temporary files go where it may write", () => {
  using _ = asMacOS();
  const env = baseEnvironment(NO_REACH, {
    home: "/home",
    tmp: "/scratch/tmp",
    gitConfig: "/gitconfig",
    bin: "/scratch/bin",
  });
  expect(env.PATH).toMatch(/^\/scratch\/bin:\/opt\/homebrew\/bin:\/usr\/local\/bin:\/usr\/bin:/);
  expect(env.TMPPREFIX).toBe("/scratch/tmp/zsh");
});

test("the git wrapper uses the agent's git folder in the owner's repository, and nowhere else", async () => {
  using owner = ownersFolder();
  const [own, bin] = [join(owner.root, "own"), join(owner.root, "bin")];
  await owner.sh(`${FIRST_COMMIT}; cp -r .git ${own}; mkdir deep ${bin}`);
  installGitWrapper(bin, [{ own, replaces: join(owner.project, ".git") }]);

  const inside = await owner.sh(`
    PATH=${bin}:$PATH; cd deep; touch new; git add new; git commit -qm Second; git init -q inner
    git -C inner rev-parse --absolute-git-dir; cd /; git -c a.b=c -C ${owner.project} log --format=%s`);
  expect(inside).toBe(`${owner.project}/deep/inner/.git\nSecond\nFirst`);
  expect(await owner.sh("git log --format=%s")).toBe("First");
});

test("a transcript is opened by its real path, since O_NOFOLLOW_ANY refuses a link anywhere on the way", async () => {
  using folder = scratchFolder();
  const [real, link] = [join(folder.path, "real"), join(folder.path, "link")];
  mkdirSync(real);
  symlinkSync(real, link);
  const session = { id: "s", bytes: 3, transcript: () => [Buffer.from("{}\n")] };
  const transcript = await (async () => {
    using _ = asMacOS();
    return await restoreTranscript({ session: link, inbox: join(folder.path, "inbox") }, session);
  })();

  // Linux lacks the flag, so the link goes instead.
  unlinkSync(link);
  writeFileSync(join(real, "projects", PROJECT, "s.jsonl"), "{}\n[]\n");
  expect(`${(await transcript.checkpoint()).bytes}`).toBe("[]\n");
  await transcript.close();
});

test("installing again waits until launchd has unloaded the service", async () => {
  await using tandem = await startTandem({ start: false });
  const { home, dataDir } = tandem;
  // As the real one does, it returns from bootout at once, and refuses to bootstrap a service that is still loaded.
  const launchctl = `#!/bin/sh
    cd ${home}; echo $1 >>calls
    case $1 in
      print) [ $(grep -c print calls) -lt 3 ] ;;
      bootstrap) [ $(grep -c print calls) -ge 3 ] || { echo "Bootstrap failed: 5: Input/output error" >&2; exit 5; }
        echo '{"pid": ${process.pid}, "url": "http://127.0.0.1:1", "token": "none"}' >${dataDir}/daemon.json ;;
    esac`;
  writeFileSync(join(home, "launchctl"), launchctl, { mode: 0o755 });
  const env = { ...tandem.env, PATH: `${home}:${tandem.env.PATH}` };
  const install = (...args) =>
    spawnTandem(env, ["service", "install", ...args], { nodeArgs: ["--import", `data:text/javascript,${AS_MACOS}`] })
      .ended;

  await install("--no-start");
  expect(await install()).toMatchObject({ code: 0, stdout: expect.stringContaining("Tandem is running") });
  expect(readFileSync(join(home, "calls"), "utf8")).toBe("bootout\nprint\nprint\nprint\nbootstrap\n");
});
