import { beforeAll, expect, test } from "vitest";
import { BARE_PATH, describeContract } from "../support/sandbox-lab/contract.ts";

// Every address here exists only in the lab's namespaces: see test/support/sandbox-lab/set-up.sh.
const PUBLIC = "203.0.113.10";
const PRIVATE = "192.168.77.2";
const HOSTS_OWN = "203.0.113.1";
const OFF_LIMITS = ["127.0.0.1", HOSTS_OWN, PRIVATE, "10.77.0.2", "10.0.2.77", "169.254.77.2"];

/** A client that obeys the proxy variables. */
const curl = (target) => `curl -sm 20 http://${target}/ | grep ^reached`;
/** Clients that know nothing of proxies. */
const tcp = (target) =>
  `printf 'GET / HTTP/1.0\\r\\n\\r\\n' | socat -t 20 - TCP:${target},connect-timeout=20 | grep ^reached`;
const udp = (address) => `exec 9<>/dev/udp/${address}/7 && echo ping >&9 && timeout 20 head -n1 <&9 | grep ping`;

describeContract("network", ({ sh, start, call, restart, isBubblewrap }) => {
  /** The lab cannot give an ordinary user a /dev/net/tun unless root started it. */
  let isRouted = false;
  beforeAll(async () => {
    isRouted = isBubblewrap && (await sh("test -w /dev/net/tun && echo yes || true")) === "yes";
  });

  test("outside a sandbox every test host answers", async () => {
    for (const address of [PUBLIC, ...OFF_LIMITS]) {
      expect(await sh(`${tcp(`${address}:8080`)}; ${tcp(`${address}:5432`)}`)).toBe(
        `reached ${address}:8080\nreached ${address}:5432`,
      );
    }
    expect(await sh(`${udp(PUBLIC)}; ${udp(PRIVATE)}`)).toBe("ping\nping");
  });

  test("`open` reaches public hosts, and neither the host nor the networks around it", async () => {
    await using agent = await start({ network: "open" });
    await agent.check({
      allowed: [curl(`${PUBLIC}:8080`), curl("one.example.test:8080")],
      refused: [
        ...OFF_LIMITS.flatMap((address) => [curl(`${address}:8080`), tcp(`${address}:8080`)]),
        curl("intranet.example.test:8080"),
        udp(PRIVATE),
        // slirp4netns's own names for the host and for its name server.
        tcp("10.0.2.2:8080"),
        tcp("10.0.2.3:8080"),
        tcp(`${PRIVATE}:8080,so-bindtodevice=tap0`),
        "ip route del prohibit 192.168.0.0/16",
      ],
    });
  });

  test("`open` reports the addresses that it refused, and knows the names in the host's /etc/hosts", async () => {
    await using agent = await start({ network: "open", egress: [{ host: PRIVATE, port: 5432 }] });
    await agent.check({
      allowed: [curl("nas.example.test:5432"), curl(`${PUBLIC}:8080`)],
      refused: [curl("nas.example.test:8080"), curl(`${HOSTS_OWN}:8080`), tcp("10.77.0.2:5432"), udp("10.77.0.2")],
    });
    const unproxied = isRouted ? ["10.77.0.2:5432", "10.77.0.2:7"] : [];
    await expect.poll(agent.refused).toEqual([`${PRIVATE}:8080`, `${HOSTS_OWN}:8080`, ...unproxied]);
  });

  test("`open` serves any TCP or UDP client exactly when `inspect` says so", async () => {
    await using agent = await start({ network: "open" });
    await agent.check({ [isRouted ? "allowed" : "refused"]: [tcp("one.example.test:5432"), udp(PUBLIC)] });
    expect(await call("inspect")).toContainEqual(
      expect.objectContaining({ check: "sandbox network", status: isRouted ? "ok" : "warn" }),
    );
  });

  test("multicast stays inside, unless `inspect` says otherwise", async () => {
    // A socket that is bound to an address needs no route for multicast.
    const send = (to) => `echo ping | socat -u - UDP4-DATAGRAM:${to}:7,bind=10.0.2.100,ip-multicast-ttl=9`;
    await using agent = await start({ network: "open" });
    const leaks = (await call("inspect")).some(({ check }) => check === "sandbox multicast");
    await agent.check({ [isRouted ? "allowed" : "refused"]: [send(PUBLIC)] });
    await agent.check({ [leaks ? "allowed" : "refused"]: [send("239.7.7.7")] });
  });

  test.for([
    ["without slirp4netns", BARE_PATH],
    ["with a slirp4netns that fails", "/var/tmp/failing:/usr/bin:/usr/sbin"],
  ])("%s, `open` falls back to the proxy and says so", async ([_, PATH]) => {
    await sh("mkdir -p /var/tmp/failing && cp /usr/bin/false /var/tmp/failing/slirp4netns");
    await restart({}, { PATH });
    await using agent = await start({ network: "open" });
    await agent.check({
      allowed: [curl("one.example.test:8080")],
      refused: [tcp(`${PUBLIC}:8080`), curl(`${PRIVATE}:8080`)],
    });
    expect(await call("inspect")).toContainEqual(
      expect.objectContaining({ status: "warn", detail: expect.stringContaining("only proxy-aware clients") }),
    );
  });

  test.each(["open", "restricted"])("under `%s` a listed address and port opens that port alone", async (network) => {
    const listed = ["127.0.0.1", PRIVATE, HOSTS_OWN];
    await using agent = await start({ network, egress: listed.map((host) => ({ host, port: 5432 })) });
    expect(await agent.run(tcp("127.0.0.1:5432"))).toBe("reached 127.0.0.1:5432");
    await agent.check({
      allowed: listed.map((host) => (isBubblewrap ? tcp : curl)(`${host}:5432`)),
      refused: [...listed.flatMap((host) => [tcp(`${host}:8080`), curl(`${host}:8080`)]), curl("10.77.0.2:5432")],
    });
  });

  test("a listed address without a port opens all its ports", async () => {
    await using agent = await start({ network: "open", egress: [{ host: PRIVATE }, { host: "localhost" }] });
    await agent.check({
      allowed: [curl(`${PRIVATE}:5432`), curl(`${PRIVATE}:8080`), curl("127.0.0.1:8080"), curl("localhost:8080")],
      refused: [curl("10.77.0.2:8080"), curl(`${HOSTS_OWN}:8080`)],
    });
    await agent.check({ [isRouted ? "allowed" : "refused"]: [tcp(`${PRIVATE}:8080`), udp(PRIVATE)] });
  });

  test("`restricted` has the proxy alone, reports what it refused, and looks up no other name", async () => {
    await using agent = await start({ egress: [{ host: "one.example.test" }, { host: "intranet.example.test" }] });
    await agent.check({
      allowed: [curl("one.example.test:8080")],
      refused: [
        curl("leak-1.example.test:8080"),
        curl("intranet.example.test:8080"),
        "getent hosts leak-2.example.test",
        tcp(`${PUBLIC}:8080`),
        udp(PUBLIC),
      ],
    });
    expect(await agent.refused()).toEqual(["leak-1.example.test:8080", `${PRIVATE}:8080`]);
    const queries = await sh("cat /run/lab/queries");
    expect(queries).toContain("one.example.test");
    expect(queries).not.toContain("leak");
  });

  test("git's ssh goes through the proxy", async () => {
    await using agent = await start({ egress: [{ host: "one.example.test", port: 8080 }] });
    // The test host speaks HTTP, so its complaint about ssh's greeting shows that the two met.
    const ssh = `printf '#!/bin/sh\\necho SSH | $(echo "$2" | sed "s/ProxyCommand=//; s/%%h:%%p/one.example.test:8080/") >~/answer' >~/ssh`;
    await agent.run(`${ssh}; chmod +x ~/ssh; PATH=~:$PATH git ls-remote one.example.test:repository`);
    expect(await agent.run("head -n1 ~/answer")).toContain("400 Bad Request");
  });

  test("two agents with different egress lists run at once, each with a loopback of its own", async () => {
    await using one = await start({ egress: [{ host: "one.example.test", port: 8080 }] });
    await using two = await start({ egress: [{ host: "*.example.test", port: 5432 }] });
    await one.run("socat TCP-LISTEN:3000,fork 'SYSTEM:echo mine' >/dev/null 2>&1 &");
    await one.check({ allowed: ["socat -u TCP:127.0.0.1:3000,retry=200,interval=0.05 - | grep mine"] });
    await Promise.all([
      one.check({
        allowed: [curl("one.example.test:8080")],
        refused: [curl("one.example.test:5432"), curl("two.example.test:5432")],
      }),
      two.check({
        allowed: [curl("one.example.test:5432"), curl("two.example.test:5432")],
        refused: [curl("one.example.test:8080"), "socat -u TCP:127.0.0.1:3000 -"],
      }),
    ]);
  });
});
