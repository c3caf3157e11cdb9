import { expect, test, vi } from "vitest";
import { BARE_PATH, describeContract, REAL_KEY, STATE, unavailable } from "../support/sandbox-lab/contract.ts";

const SCRATCH = "/tmp/tandem-sandboxes-$(id -u)";
const shell = (script) => ({ program: "/bin/sh", args: ["-c", script] });

describeContract("processes", ({ sh, start, call, restart, daemonEnded, isRoot, isBubblewrap }) => {
  /** The lab's live processes, apart from its own shells and Node programs and this very search. */
  const leftovers = () =>
    sh(`for status in /proc/[0-9]*/status; do
          { read -r _ name; read -r _; read -r _ state _; } 2>/dev/null <$status || continue
          case $status:$state:$name in /proc/1/* | /proc/$$/* | *:[ZX]:* | *:cat | *:node* | *MainThread) ;; *) echo $name ;; esac
        done`);
  const busy = "setsid sleep 600 >/dev/null 2>&1 & echo started";

  // Landlock, which takes Perl, also shuts off process 1. Without it there is more to search.
  test.each([
    ["every program", undefined],
    ["no Perl", { PATH: BARE_PATH }],
  ])("the real key reaches the model, and is in no file, variable or process inside, with %s", async (_, env) => {
    await restart({}, env);
    await using agent = await start({ filesystem: "full", workspace: "/var/tmp/owner" });
    expect(await agent.say("hello")).toBe("echo: hello");
    expect((await call("seen")).keys).toEqual([REAL_KEY]);

    // The brackets keep the search from finding itself in the transcript.
    const places = `/proc/[0-9]*/environ /proc/[0-9]*/cmdline /var/tmp /tmp /run ~ ${agent.inside.session}`;
    const search = (pattern) => `grep -rsal -D skip '${pattern}' ${places} | grep .`;
    await agent.check({
      allowed: [search("KEY=dumm[y]"), search("canar[y]")],
      refused: [search("the-real-ke[y]"), search("TANDEM_API_KE[Y]"), search("daemon[.]ts"), "ls /proc/*/fd/40/owner"],
    });
  });

  test("an agent's variables arrive unchanged, show in no command line, and do not act on the host", async () => {
    const secret = `it's "$(a)" \`secret\`\n\\ ü`;
    await sh("echo 'touch /var/tmp/ran' >/var/tmp/hook");
    await using agent = await start({ env: { TOKEN: secret, BASH_ENV: "/var/tmp/hook" } });
    expect(await agent.run('printf %s "$TOKEN"')).toBe(secret);
    expect(await sh("cat /proc/[0-9]*/cmdline 2>/dev/null | grep -ac 'secre[t]' || true")).toBe("0");
    await sh("test ! -e /var/tmp/ran");
    await expect(start({ env: { "A;B": "x" } })).rejects.toMatchObject(unavailable(/"A;B" cannot be set/));
    await expect(start({ env: { UID: "7" } })).rejects.toMatchObject(unavailable(/"UID" is the shell's own/));
  });

  // Without Perl there is no Landlock, and an agent with a host folder can make no Unix socket.
  test(`Debian's Chromium renders a page, with ${isBubblewrap ? "no Perl" : "every program"}`, async () => {
    await restart({}, isBubblewrap ? { PATH: BARE_PATH } : undefined);
    await sh("mkdir -p /var/tmp/site && echo '<script>document.write(6 * 7)</script>' >/var/tmp/site/page.html");
    await using agent = await start({ workspace: "/var/tmp/site", network: "restricted" });
    expect(await agent.run("chromium --headless --dump-dom page.html 2>/dev/null")).toContain("<body>42");
  });

  test("the caps that `inspect` reports are the ones that hold", async () => {
    await restart({ caps: { maxSandboxMemoryMb: 2048 } });
    const findings = Object.fromEntries((await call("inspect")).map(({ check, status }) => [check, status]));
    expect(Object.keys(findings)[0]).toBe("sandbox");
    expect(findings).toMatchObject({
      sandbox: "ok",
      "sandbox caps": "ok",
      "sandbox user": isRoot ? "warn" : "ok",
    });

    await using agent = await start();
    const reserve = (size) => `dd if=/dev/null of=/dev/null bs=${size} conv=sync skip=1 iflag=fullblock`;
    await agent.check({ allowed: [reserve("1G")], refused: [reserve("5G"), "ulimit -d unlimited"] });

    const fill = (size, folder) => `fallocate -l ${size} ${folder}/filler && rm ${folder}/filler`;
    await agent.check({
      allowed: [fill("1M", "/tmp"), fill("1M", "/dev/shm")],
      refused: [fill("1M", "/dev"), fill("1M", "/var"), fill("1M", "/")],
    });
    const overfill = [fill("1025M", "/tmp"), fill("1025M", "/dev/shm")];
    await agent.check({ [findings["sandbox tmpfs"] === "ok" ? "refused" : "allowed"]: overfill });
  });

  // Each hog then waits, so only the watchdog can end it.
  test.each([
    [
      "several processes' memory",
      "maxSandboxMemoryMb",
      `for n in 1 2 3; do perl -e '$x = "x" x (shift); sleep 600' 50000000 & done`,
    ],
    ["files in /tmp and /dev/shm", "maxSandboxMemoryMb", "fallocate -l 70M /tmp/one; fallocate -l 70M /dev/shm/other"],
    ["processes", "maxSandboxProcesses", "perl -e 'fork or sleep 600 for 1..70'"],
    [
      "files in a folder that it has closed",
      "maxPrivateDiskMb",
      "mkdir ~/d; exec 3>~/d/f; chmod 0 ~/d; head -c 40M /dev/zero >&3",
    ],
  ])("a sandbox is ended for %s", async (_, cap, script) => {
    const caps = { maxSandboxMemoryMb: 128, maxSandboxProcesses: 64, maxPrivateDiskMb: 20 };
    await restart({ caps });
    const agent = await start(
      shell(`sleep 0.5; ${script}
sleep 600`),
    );
    expect((await agent.exited()).passedCap).toEqual({ cap, limit: caps[cap] });
    expect(await leftovers()).toBe("");
  });

  test("memory that processes share is counted once", async () => {
    await restart({ caps: { maxSandboxMemoryMb: 128 } });
    const agent = await start(
      shell(`perl -e '$x = "x" x (shift); fork or last for 1..8; sleep 1; 1 while wait > 0' 40000000`),
    );
    expect(await agent.exited()).toEqual({ code: 0, stderr: "" });
  });

  test("a program's exit status and last words come back, and nothing that it started stays", async () => {
    const agent = await start(shell("setsid sleep 600 & echo last words >&2; exit 3"));
    expect(await agent.exited()).toEqual({ code: 3, stderr: "last words\n" });
    expect(await leftovers()).toBe("");
  });

  test("kill and close leave nothing behind", async () => {
    const agent = await start({ network: "open", egress: [{ host: "127.0.0.1", port: 5432 }] });
    expect(await agent.run(busy)).toBe("started");
    expect(await leftovers()).toContain("sleep");
    await agent.kill();
    expect(await leftovers()).toBe("");

    await Promise.all([start(), call("close")]);
    expect(await leftovers()).toBe("");
    expect(await sh(`ls ${SCRATCH}`)).toBe("");
    await expect(start()).rejects.toMatchObject(unavailable(/shutting down/));
  });

  test("a sandbox has no relay. Its slirp4netns is resumed if it is stopped, and ends it by dying", async () => {
    const agent = await start({ network: "open", ...shell("exec sleep 600") });
    const expected = [
      "bwrap",
      "bwrap",
      ...(isBubblewrap ? ["perl"] : []),
      "sleep",
      ...(isBubblewrap ? ["slirp4netns"] : []),
    ];
    await vi.waitFor(async () => expect((await leftovers()).split("\n").sort()).toEqual(expected), 60_000);
    // Only bubblewrap has a network device.
    if (!isBubblewrap) return agent.kill();

    const slirp = await sh("grep -ls '^slirp4netns' /proc/[0-9]*/comm | cut -d/ -f3");
    await sh(`kill -STOP ${slirp}`);
    await vi.waitFor(async () => expect((await call("seen")).warnings.at(-1)).toContain("was resumed"), 65_000);
    expect(await sh(`grep State /proc/${slirp}/status`)).not.toContain("stopped");
    await sh(`kill -9 ${slirp}`);
    expect((await agent.exited()).code).toBe(null);
    expect((await call("seen")).warnings.at(-1)).toContain("its network helper has gone");
    expect(await leftovers()).toBe("");
  });

  test("kill -9 of the daemon leaves no process, and the next start sweeps its folder away", async () => {
    const agent = await start({ network: "open", egress: [{ host: "127.0.0.1", port: 5432 }] });
    expect(await agent.run(busy)).toBe("started");
    const { pid } = await call("seen");
    await sh(`kill -9 ${pid}`);
    await daemonEnded();
    await vi.waitFor(async () => expect(await leftovers()).toBe(""), 60_000);

    expect(await sh(`ls ${SCRATCH}`)).toMatch(`${pid}-`);
    await restart();
    await call("inspect");
    expect(await sh(`ls ${SCRATCH}`)).toBe("");
  });

  test("a broken bwrap is diagnosed, nothing runs, and mending it needs no restart", async () => {
    await sh(`mkdir /var/tmp/broken; cd /var/tmp/broken
      printf '#!/bin/sh\\necho "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted" >&2; exit 1' >bwrap
      chmod +x bwrap`);
    await restart({}, { PATH: "/var/tmp/broken:/usr/bin:/bin" });
    const starting = start(shell("touch /var/tmp/unsandboxed"));
    await expect(starting).rejects.toMatchObject(unavailable(/AppArmor.*\/etc\/apparmor\.d\/bwrap/));
    expect(await call("inspect")).toEqual([
      {
        check: "sandbox",
        status: "fail",
        detail: expect.stringContaining("AppArmor"),
        fix: expect.stringContaining("profile bwrap /var/tmp/broken/bwrap"),
      },
    ]);
    expect(await sh(`test ! -e /var/tmp/unsandboxed; ls ${SCRATCH}`)).toBe("");

    await sh("rm /var/tmp/broken/bwrap");
    await using agent = await start();
    expect(await agent.say("mended")).toBe("echo: mended");
  });

  test("a program that an agent put on the daemon's PATH is not run", async () => {
    await sh("mkdir -p /var/tmp/project/bin");
    await restart({}, { PATH: "/var/tmp/project/bin:/usr/bin:/bin" });
    const script = "printf '#!/bin/sh\\nexit 1' | tee bin/bwrap bin/socat bin/which && chmod +x bin/*";
    const planter = await start({ workspace: "/var/tmp/project", ...shell(script) });
    expect((await planter.exited()).code).toBe(0);
    expect((await call("inspect"))[0].status).toBe("ok");
  });

  test("a program that cannot run is a failure to start", async () => {
    await expect(start({ program: "/var/tmp/owner/diary" })).rejects.toMatchObject(unavailable(/is not a program/));
    await expect(start({ program: "/var/tmp/gone" })).rejects.toMatchObject(unavailable(/does not exist/));
    expect(await leftovers()).toBe("");
  });

  test("a state folder and a TMPDIR too long for a socket's path work", async () => {
    const long = `${STATE}/${"long".repeat(30)}`;
    await sh(`mkdir ${long}`);
    await restart({ hidden: [long] }, { TMPDIR: long });
    await using agent = await start();
    expect(await agent.run("echo fine")).toBe("fine");
  });
});
