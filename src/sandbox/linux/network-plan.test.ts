import { expect, test } from "vitest";
import { planNetwork } from "./network-plan.ts";

const routing = { refused: ["10.0.0.0/8", "127.0.0.0/8", "fc00::/7", "203.0.113.1"] };

test("the way out opens only after all that is refused has been shut", () => {
  expect(planNetwork([{ host: "10.1.1.1" }], routing)).toMatchObject({
    needsProxy: false,
    setup: [
      "link set tap0 mtu 65520 up",
      "address add 10.0.2.100/32 dev tap0",
      "route replace prohibit 10.0.0.0/8 metric 2",
      "route replace prohibit 127.0.0.0/8 metric 2",
      "route replace prohibit 203.0.113.1/32 metric 2",
      "route replace prohibit 10.0.2.2/32",
      "route replace local 10.0.0.0/8 dev lo table main metric 1",
      "route replace local 203.0.113.1/32 dev lo table main metric 1",
      "route replace 10.0.2.3/32 via 10.0.2.2 dev tap0 onlink",
      "route replace 10.1.1.1/32 via 10.0.2.2 dev tap0 onlink",
      "route add default via 10.0.2.2 dev tap0 onlink",
    ],
  });
});

test("a port is forwarded once, and only where no route leads", () => {
  const hosts = ["localhost", "127.0.0.1", "10.2.2.2", "10.1.1.1", "203.0.113.10", "fd00:0::1", "example.test"];
  const egress = [...hosts.map((host) => ({ host, port: 5432 })), { host: "10.1.1.1" }];
  const { forwards, setup } = planNetwork(egress, routing);
  expect(forwards.map(({ host }) => host)).toEqual(["127.0.0.1", "10.2.2.2", "fd00::1"]);
  expect(setup.slice(-2)).toEqual([
    "address replace 10.2.2.2 dev lo scope host",
    "address replace fd00::1 dev lo nodad",
  ]);
});

test("without routing there is the proxy, on a port that no forward needs", () => {
  const forward = { host: "127.0.0.1", port: 3128 };
  expect(planNetwork([forward])).toEqual({ gatewayPort: 3129, forwards: [forward], setup: [], needsProxy: true });
});

test.each(["127.0.0.1", "10.0.2.2", "fd00::1"])("all ports of %s take the proxy", (host) => {
  expect(planNetwork([{ host }], routing).needsProxy).toBe(true);
});
