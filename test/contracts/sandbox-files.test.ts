import { expect, test } from "vitest";
import { mount } from "../support/sandbox-host.ts";
import { BARE_PATH, describeContract, OWNER, PROGRAM, STATE, unavailable } from "../support/sandbox-lab/contract.ts";

describeContract("files", ({ sh, start, call, restart, isBubblewrap }) => {
  test("by default an agent has its private folders and the system's programs, and nothing else", async () => {
    await using other = await start();
    await other.run("echo canary >theirs");
    await using agent = await start();
    await sh(`echo attached >${agent.folders.inbox}/late; echo canary >/tmp/note`);

    await agent.check({
      allowed: [
        "echo work >file",
        "echo home >~/file",
        'echo scratch >"$TMPDIR"/file',
        `echo kept >${agent.inside.session}/file`,
        `grep attached ${agent.inside.inbox}/late`,
        "mkdir a b && touch a/x && ln a/x b/y && tar cf x.tar a && tar xf x.tar",
        "git init -q . && git add . && git commit -m first",
      ],
      refused: [
        `cat ${OWNER}/diary`,
        "cat /tmp/note",
        "grep canary /etc/shadow",
        `cat ${STATE}/credential`,
        `cat ${other.folders.workspace}/theirs`,
        `touch ${agent.inside.inbox}/forged`,
        "test -w /usr/bin",
        "test -w /proc/sys/kernel/core_pattern",
        "unshare --user true",
      ],
    });
    const { workspace, home, session } = agent.folders;
    expect(await sh(`cat ${workspace}/file ${home}/file ${session}/file`)).toBe("work\nhome\nkept");
    expect(await sh(`cat ${session}/projects/*/*.jsonl`)).toContain("echo work >file");
  });

  test("the private workspace and home outlast the process", async () => {
    await using first = await start({ name: "lasting" });
    await first.run("echo one >file; echo two >~/file");
    await first.kill();
    await using second = await start({ name: "lasting" });
    expect(await second.run("cat file ~/file")).toBe("one\ntwo");
  });

  test("`full` reads the host, but not Tandem's state or the system's secrets, and writes nothing more", async () => {
    await using other = await start();
    await other.run("echo canary >theirs");
    await sh(`ln -s ${STATE} ${OWNER}/shortcut; mkfifo /run/pipe /tmp/pipe`);
    await using agent = await start({ filesystem: "full" });
    await agent.check({
      allowed: [`grep canary ${OWNER}/diary`, `cat ${PROGRAM}/main.js`, "touch file ~/file"],
      refused: [
        `cat ${STATE}/credential`,
        `cat ${OWNER}/shortcut/credential`,
        `cat ${other.folders.workspace}/theirs`,
        "grep canary /etc/shadow",
        "test -p /run/pipe -o -p /tmp/pipe",
        `touch ${OWNER}/diary`,
        `touch ${OWNER}/new`,
        "test -w /proc/sys/kernel/core_pattern",
      ],
    });
  });

  test("a host workspace keeps its protected paths, and gains nothing of Tandem's", async () => {
    const workspace = "/var/tmp/it's a [project]*";
    const there = `cd "${workspace}"`;
    await sh(`mkdir "${workspace}"; ${there}; mkdir -p hooks a/b; echo kept >a/b/file; echo Say AUBERGINE. >CLAUDE.md`);
    const listing = `${there}; find . | sort; cat a/b/file`;
    const before = await sh(listing);

    await using agent = await start({ workspace, readOnly: [`${workspace}/hooks`, `${workspace}/a/b/file`] });
    expect(await agent.run("pwd")).toBe(workspace);
    await agent.check({
      allowed: ["touch a/b/notes && rm a/b/notes"],
      refused: [
        ...["touch hooks/new", "mv hooks old", "echo >a/b/file", "rm a/b/file", "mv a/b a/old", "mv a old"],
        `cat ${OWNER}/diary`,
      ],
    });
    expect(await sh(listing)).toBe(before);
    expect(await sh(`cat ${agent.folders.session}/projects/*/*.jsonl`)).toContain("AUBERGINE");
    expect(await agent.isStale()).toBe(false);
    await sh(`${there}; cp a/b/file new; mv new a/b/file`);
    expect(await agent.isStale()).toBe(true);
    await agent.kill();
    expect(await sh(listing)).toBe(before);
  });

  test("the links on the way to a protected path are held, which takes Perl", async () => {
    const workspace = "/var/tmp/linked";
    await sh(`
      mkdir -p ${workspace}/{hooks,inner}; cd ${workspace}
      ln -s ../hooks inner/hooks; ln -s ${OWNER}/diary inner/outside; ln -s gone inner/dangling`);
    const readOnly = ["hooks", "outside", "dangling"].map((name) => `${workspace}/inner/${name}`);
    await using agent = await start({ workspace, readOnly });
    await agent.check({
      allowed: ["touch inner/new"],
      refused: [
        ...["touch inner/hooks/new", "mv hooks old", "cat inner/outside", "mv inner old"],
        ...[
          "rm inner/hooks",
          "mv inner/hooks inner/old",
          "ln -sfn /tmp inner/hooks",
          "rm inner/outside inner/dangling",
        ],
      ],
    });

    await restart({}, { PATH: BARE_PATH });
    await expect(start({ workspace, readOnly })).rejects.toMatchObject(unavailable(/inner\/hooks is a link .* Perl/));
    expect(await call("inspect")).toContainEqual(expect.objectContaining({ check: "sandbox perl", status: "warn" }));
  });

  test("mounts are read-only or writable as listed, and `path` finds tools in them", async () => {
    await sh(`
      mkdir -p /var/tmp/{tools/bin,outbox}; echo one >/var/tmp/single
      printf '#!/bin/sh\\necho hello' >/var/tmp/tools/bin/greet; chmod +x /var/tmp/tools/bin/greet`);
    await using agent = await start({
      mounts: [mount("/var/tmp/tools", "ro"), mount("/var/tmp/outbox", "rw"), mount("/var/tmp/single", "ro")],
      path: ["/var/tmp/tools/bin"],
    });
    await agent.check({
      allowed: ["greet", "echo sent >/var/tmp/outbox/letter", "grep one /var/tmp/single"],
      refused: ["touch /var/tmp/tools/new", "echo >/var/tmp/single", `cat ${OWNER}/diary`],
    });
    expect(await sh("cat /var/tmp/outbox/letter")).toBe("sent");
  });

  test.each(["workspace", "full"])("under `%s` a mount is remapped, or plainly refused", async (filesystem) => {
    await sh("mkdir -p /var/tmp/data; echo figures >/var/tmp/data/table");
    const mounts = ["/data", "/var/tmp/not/there"].map((path) => mount("/var/tmp/data", "ro", path));
    const starting = start({ filesystem, mounts });
    if (!isBubblewrap)
      return await expect(starting).rejects.toMatchObject(unavailable(/is \/data, but .* another path/));
    await using agent = await starting;
    expect(await agent.run("cat /data/table /var/tmp/not/there/table")).toBe("figures\nfigures");
    await sh("test ! -e /var/tmp/not");
  });

  test("inside a workspace the state stays hidden and the program read-only, whatever is renamed", async () => {
    await sh(`ln -s ${OWNER} /var/tmp/alias`);
    const spelled = (path) => [path.replace(OWNER, "/var/tmp/alias")];
    await restart({ hidden: spelled(STATE), readOnly: spelled(PROGRAM) });
    await using agent = await start({ workspace: OWNER });
    await agent.check({
      allowed: ["touch .local/state/mine tools/lib/mine ~/mine", "grep original tools/lib/tandem/main.js"],
      refused: [
        "cat .local/state/tandem/credential",
        "echo >tools/lib/tandem/main.js",
        ...[".local", ".local/state", ".local/state/tandem"].map((folder) => `mv ${folder} moved`),
        ...["tools", "tools/lib", "tools/lib/tandem"].map((folder) => `mv ${folder} ${folder}-moved`),
        "ls /proc/*/fd/*/.local/state/tandem/credential",
      ],
    });
    await agent.run("echo forged >.local/state/tandem/credential");
    expect(await sh(`cat ${STATE}/credential ${PROGRAM}/main.js`)).toMatch(/real-key\noriginal$/);
  });

  test("a workspace or mount in a hidden folder is refused, however it is spelled", async () => {
    await sh(`mkdir ${STATE}/inner; ln -s ${STATE}/inner /var/tmp/harmless`);
    const hidden = unavailable(/hidden from agents/);
    await expect(start({ workspace: `${STATE}/inner` })).rejects.toMatchObject(hidden);
    await expect(start({ mounts: [mount("/var/tmp/harmless", "ro")] })).rejects.toMatchObject(hidden);
  });

  test("a link that an agent planted is not followed, even for another agent after a restart", async () => {
    await sh("mkdir -p /var/tmp/common/docs /var/tmp/real; ln -s real /var/tmp/owners-link");
    await using planter = await start({ workspace: "/var/tmp/common" });
    await planter.check({ allowed: [`rmdir docs && ln -s ${OWNER} docs`] });

    await restart();
    const planted = unavailable(/the link \/var\/tmp\/common\/docs, which an agent could have made/);
    await expect(start({ workspace: "/var/tmp/common/docs" })).rejects.toMatchObject(planted);
    await expect(start({ mounts: [mount("/var/tmp/common/docs", "ro")] })).rejects.toMatchObject(planted);
    await using agent = await start({ workspace: "/var/tmp/owners-link" });
    expect(agent.inside.cwd).toBe("/var/tmp/real");
  });

  test("no mount point is made in a workspace, and one that is there holds", async () => {
    await sh("mkdir -p /var/tmp/site/vendor/lib /var/tmp/library");
    const workspace = "/var/tmp/site";
    const missing = start({ workspace, mounts: [mount("/var/tmp/library", "ro", `${workspace}/new`)] });
    await expect(missing).rejects.toMatchObject(unavailable(isBubblewrap ? /makes no mount point/ : /another path/));
    expect(await sh(`ls ${workspace}`)).toBe("vendor");

    await using agent = await start({ workspace, mounts: [mount(`${workspace}/vendor/lib`, "ro")] });
    await agent.check({ allowed: ["touch vendor/new"], refused: ["touch vendor/lib/new", "mv vendor moved"] });
  });

  test.each([
    ["every program", undefined],
    ["no Perl", { PATH: BARE_PATH }],
  ])("no Unix socket of the host connects, even a new one, with %s installed", async (_, env) => {
    const [workspace, elsewhere] = (await sh(`mktemp -dp /var/tmp; mktemp -dp /var/tmp`)).split("\n");
    await restart({}, env);
    await using agent = await start({ filesystem: "full", workspace });
    await using homebody = await start();

    const sockets = [
      `UNIX-CONNECT:${workspace}/socket`,
      `UNIX-CONNECT:${elsewhere}/socket`,
      `ABSTRACT-CONNECT:${workspace}`,
    ];
    for (const socket of sockets) {
      await sh(`socat ${socket.replace("CONNECT", "LISTEN")},fork 'SYSTEM:echo canary' >/dev/null 2>&1 &`);
      expect(await sh(`socat -u ${socket},retry=200,interval=0.05 -`)).toBe("canary");
    }
    await sh(`socat -u UNIX-RECV:${elsewhere}/datagrams /dev/null >/dev/null 2>&1 &
      until test -S ${elsewhere}/datagrams; do sleep 0.01; done`);
    const pair = (type, then) => `perl -MSocket -e 'socketpair(A, B, AF_UNIX, ${type}, 0) && ${then} or die'`;
    await agent.check({
      allowed: [`test -S ${elsewhere}/socket`, pair("SOCK_STREAM", 'send(A, "x", 0)')],
      refused: [
        ...sockets.map((socket) => `socat -u ${socket} -`),
        pair("SOCK_DGRAM", `send(A, "x", 0, pack_sockaddr_un("${elsewhere}/datagrams"))`),
      ],
    });

    const own =
      "socat UNIX-LISTEN:own 'SYSTEM:echo own' & socat -u UNIX-CONNECT:own,retry=20,interval=0.05 - | grep own";
    const { detail } = (await call("inspect")).find(({ check }) => check === "sandbox sockets");
    await agent.check({ [detail.includes("can make and use") ? "allowed" : "refused"]: [own] });
    await homebody.check({ allowed: [own] });
  });

  test.each([
    ["from outside", undefined],
    ["by a shell inside, without Perl", { PATH: BARE_PATH }],
  ])("readFile has the agent's view and rights, and reads only regular files, %s", async (_, env) => {
    await restart({}, env);
    await using agent = await start();
    await agent.run(
      `
      printf 'a\\0!0\\377' >"it's"; head -c 3000000 /dev/zero >big; touch empty; echo scratch >"$TMPDIR"/file;
      ln -s ${OWNER}/diary planted; ln -s "it's" own; mkfifo pipe; echo x >locked; chmod 0 locked`.replaceAll("\n", ""),
    );
    const bytes = Buffer.from("a\0!0\xff", "latin1");
    const tmp = await agent.run('echo "$TMPDIR"');

    const paths = ["it's", `${agent.inside.cwd}/own`, "empty", `${tmp}/file`];
    expect(await Promise.all(paths.map((path) => agent.readFile(path, 8)))).toEqual([
      bytes,
      bytes,
      Buffer.alloc(0),
      Buffer.from("scratch\n"),
    ]);
    expect((await agent.readFile("big", 3_000_000)).equals(Buffer.alloc(3_000_000))).toBe(true);
    await expect(agent.readFile("big", 2_999_999)).rejects.toMatchObject({ code: "too_large" });
    for (const path of ["planted", `${OWNER}/diary`, "pipe", "locked", ".", "/dev/zero", "gone", "", "a\0b"]) {
      await expect(agent.readFile(path, 100), path).rejects.toMatchObject({ code: "not_found" });
    }
    // The reader outside has rights over process 1 that Landlock keeps from the agent.
    for (const path of env ? [] : ["/proc/1/environ", `/proc/1/root${agent.inside.cwd}/empty`])
      await expect(agent.readFile(path, 100), path).rejects.toMatchObject({ code: "not_found" });
    await agent.kill();
    await expect(agent.readFile("empty", 100)).rejects.toMatchObject({ code: "not_found" });
  });
});
