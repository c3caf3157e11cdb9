import { homedir } from "node:os";
import { expect, test } from "vitest";
import { createSandbox } from "../sandbox/sandbox.ts";
import { readSpec } from "./spec.ts";

const sharedRoot = "/state/shared";

function read(metadata, backend = "bubblewrap") {
  const sandbox = createSandbox({
    backend,
    hidden: () => ["/usr/share", "/state"],
    readOnly: [],
    sharedRoot,
    log: console,
  });
  return readSpec({ content: "", metadata: { name: "scout", ...metadata } }, "default", { sandbox, sharedRoot });
}

test("a name alone gives the defaults", () => {
  expect(read({})).toMatchObject({
    warnings: [],
    spec: {
      ...{ backend: "programmatic", mode: "single-threaded", systemPromptMode: "append", permissions: "allow" },
      ...{
        filesystem: "workspace",
        network: "open",
        credentialRef: "operator",
        vault: { name: "default", access: "write" },
      },
    },
  });
});

test.each([
  [{ " Network ": " RESTRICTED " }, { network: "restricted" }],
  [
    { system_prompt_mode: "Replace", model: "Sonnet" },
    { systemPromptMode: "replace", model: "sonnet" },
  ],
  [
    { backend: "Channel", mode: "one-shot" },
    { backend: "attached", mode: "multi-threaded" },
  ],
  [
    { mode: "resident", workspace: "", egress: null },
    { mode: "single-threaded", workspace: undefined, egress: [] },
  ],
  [{ workspace: "~/" }, { workspace: homedir() }],
  [{ delegates: "a, b  c," }, { delegates: ["a", "b", "c"] }],
  [{ delegates: '["a", 2]' }, { delegates: ["a", "2"] }],
  [
    { channels: ["scout", "a", { Name: "b", Access: "Read" }] },
    {
      channels: [
        { name: "a", access: "write" },
        { name: "b", access: "read" },
      ],
    },
  ],
  [{ vault: '{"access":"READ","tags":"#a, b/c"}' }, { vault: { name: "default", access: "read", tags: ["a", "b/c"] } }],
  [
    { mounts: { hostpath: "/usr/lib/", mountPath: "/libs" }, path: "/libs" },
    { mounts: [{ hostPath: "/usr/lib", mountPath: "/libs", mode: "ro" }], path: ["/libs"] },
  ],
  [{ mounts: [{ shared: "drop", mountPath: "/drop" }] }, { mounts: [{ hostPath: "/state/shared/drop" }] }],
  [
    { mounts: "/usr/lib, /usr/bin" },
    {
      mounts: [
        { mountPath: "/usr/lib", mode: "ro" },
        { mountPath: "/usr/bin", mode: "ro" },
      ],
    },
  ],
  [{ dailyBudgetUsd: 0 }, { dailyBudgetUsd: 0 }],
  [
    { tools: "read, task", disallowedTools: "Bash(rm -rf:*), webfetch" },
    { tools: ["Read", "Agent"], disallowedTools: ["Bash(rm -rf:*)", "WebFetch"] },
  ],
  [
    { egress: "https://API.Example.test/v1, *.example.test:443 127.0.0.1:5432 [::1]:80 fd00::1 bücher.test." },
    {
      egress: [
        ...[{ host: "api.example.test" }, { host: "*.example.test", port: 443 }, { host: "127.0.0.1", port: 5432 }],
        ...[{ host: "::1", port: 80 }, { host: "fd00::1" }, { host: "xn--bcher-kva.test" }],
      ],
    },
  ],
])("%j is read as people mean it", (metadata, spec) => {
  expect(read(metadata).spec).toMatchObject(spec);
});

test.each([
  [{ name: undefined }, '"name" is required'],
  [{ filesystem: "all" }, '"filesystem" must be one of workspace, full, not "all"'],
  [{ netwrok: "restricted" }, 'Did you mean "network"'],
  [{ network: "open", Network: "restricted" }, '"network" is given twice'],
  [{ modle: "opus" }, 'Did you mean "mode" or "model"'],
  [{ valut: "default" }, 'Did you mean "vault"'],
  [{ model: "--help" }, '"model"'],
  [{ workspace: "project" }, '"workspace" must be an absolute path'],
  [{ workspace: "/usr/share/../share" }, "hidden from agents"],
  [{ mounts: '[{"hostPath":' }, '"mounts[0]"'],
  [{ mounts: [{ hostPath: "/no/such" }] }, '"mounts[0].hostPath" is /no/such, which does not exist'],
  [{ mounts: [{ hostPath: "/usr/lib", mode: "rx" }] }, '"mounts[0].mode"'],
  [{ mounts: [{ hostPath: "/usr/lib", readonly: true }] }, 'has no field "readonly"'],
  [{ mounts: [{ mountPath: "/a" }] }, "needs a hostPath"],
  [{ workspace: "/" }, '"workspace" is /, which the sandbox itself needs'],
  [
    { mounts: [{ hostPath: "/dev/null", mountPath: "/a" }] },
    '"mounts[0].hostPath" is /dev/null, which is not a folder',
  ],
  [{ mounts: [{ hostPath: "/state/shared/drop" }] }, "hidden from agents"],
  [{ mounts: "/usr/lib, /usr/lib/" }, '"mounts[1].mountPath" is /usr/lib, which "mounts[0]" already uses'],
  ...["/tandem/home", "/usr", "/usr/bin", "/lib", "/etc"].map((mountPath) => [
    { mounts: [{ hostPath: "/var", mountPath }] },
    `"mounts[0].mountPath" is ${mountPath}, which the sandbox itself needs`,
  ]),
  [
    { workspace: "/var", mounts: [{ hostPath: "/usr/lib", mountPath: "/var/no-such" }] },
    '"mounts[0].mountPath" is /var/no-such, which lies in /var',
  ],
  [{ path: "/usr/share" }, '"path[0]" is /usr/share, which is hidden'],
  [{ path: "/opt/tools" }, '"path[0]" is /opt/tools, which the agent cannot see'],
  [{ egress: "*" }, '"egress[0]"'],
  [{ egress: ["a.test", "a.test:99999"] }, '"egress[1]"'],
  [{ egress: "10.0.0.0/8" }, '"egress[0]"'],
  [{ vault: { tags: [] } }, '"vault.tags"'],
  [{ otherMcps: [{ name: "a", url: "ftp://a.test" }] }, '"otherMcps[0].url"'],
  [{ otherMcps: [{ name: "a", url: "https://a.test", headers: {} }] }, 'has no field "headers"'],
  [{ otherMcps: [{ name: "tandem", command: "x" }] }, "Tandem's own"],
  [{ dailyBudgetUsd: "1,5" }, '"dailyBudgetUsd"'],
])("%j is refused by name", (metadata, words) => {
  expect(() => read(metadata)).toThrow(words);
});

test("a remapped mount is refused by name under sandbox-runtime", () => {
  const mounts = [{ hostPath: "/usr/lib" }, { hostPath: "/usr/lib", mountPath: "/libs" }];
  expect(() => read({ mounts }, "sandbox-runtime")).toThrow('"mounts[1].mountPath" is /libs, but sandbox-runtime');
});

test("what has no effect is reported, not dropped", () => {
  expect(read({ wants: "env:github", description: "fine", tools: "Read, Teleport" }).warnings).toEqual([
    expect.stringContaining('"wants"'),
    expect.stringContaining("Teleport"),
  ]);
});
