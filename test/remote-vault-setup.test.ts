import { expect, test } from "vitest";
import { startHub } from "./support/hub.ts";
import { startRemoteVault } from "./support/remote-vault/server.ts";
import { startTandem } from "./support/tandem.ts";

test("vaults are added, listed and removed from the shell, and a bad one is refused with the reason", async () => {
  await using vault = await startRemoteVault({ name: "default" });
  await using tandem = await startTandem();
  const defOf = async (name) => (await tandem.api("GET", "/api/agent-defs")).defs.find((def) => def.name === name);
  vault.define({ name: "committer" });
  for (const [changes, words] of [
    [{ token: "wrong" }, "Invalid API key"],
    [{ token: undefined }, "no token"],
    [{ vault: "other" }, "Vault not found"],
    [{ url: "ftp://x" }, '"url" must be an http'],
    [{ url: undefined }, '"url" is required'],
    [{ url: tandem.url }, "Tandem's own"],
    [{ name: "default" }, "Another vault is named default"],
  ]) {
    expect((await tandem.request("POST", "/api/agent-vaults", vault.draft(changes))).body.error).toContain(words);
  }
  expect((await tandem.request("POST", "/api/agents", { name: "lost", vault: "nowhere" })).body.error).toContain(
    '"vault.name" is nowhere',
  );

  const added = await tandem.cli(
    ["vault", "add", "default", "--url", `${vault.url}/vault/default/mcp`, "--token"],
    "admin-token\n",
  );
  expect(added.stdout).toBe("Saved remote-default.\n");
  expect((await tandem.api("POST", "/api/agent-vaults", vault.draft())).existed).toBe(true);
  expect((await tandem.request("POST", "/api/agent-vaults", vault.draft({ name: "again" }))).status).toBe(409);
  expect((await tandem.cli(["vault", "list"])).stdout).toMatch(
    /default +embedded +up.*\nremote-default +http\S+\/vault\/default +up +registered +0/,
  );
  expect([(await defOf("committer")).vault, vault.triggers.size]).toEqual(["remote-default", 4]);

  expect((await tandem.request("DELETE", "/api/agent-vaults/default")).status).toBe(400);
  expect((await tandem.cli(["vault", "rm", "remote-default"])).stdout).toBe("Removed remote-default.\n");
  expect([await defOf("committer"), vault.triggers.size, vault.tagged("agent/definition").length]).toEqual([
    undefined,
    0,
    1,
  ]);
  expect(tandem.sql("select name from secrets where kind = 'vault'")).toEqual([]);
});

test("beside a hub, a connection's channel carries messages alone, and tokens are minted once its own is refused", async () => {
  await using hub = await startHub();
  await using vault = await startRemoteVault({ name: "default", hub });
  await using tandem = await startTandem({ env: (home) => ({ ...hub.env(home), PARACHUTE_AGENT_DEF_POLL_MS: "50" }) });
  const agents = async () => (await tandem.api("GET", "/api/agents")).agents.map(({ name }) => name);
  vault.define({ name: "resident" });
  const config = { vault: "default", vaultUrl: vault.url, token: "write-token", notePathPrefix: "Inbox" };
  await tandem.api("POST", "/api/channels", {
    name: "desk",
    transport: "vault",
    config: { ...config, agent: "assistant" },
  });
  expect([await agents(), vault.triggers.size]).toEqual([["assistant"], 4]);
  expect((await tandem.request("DELETE", "/api/agent-vaults/remote-default")).body.error).toContain("desk");

  expect((await tandem.cli(["channel", "add", "desk", "--agent", "assistant"])).stdout).toBe("Saved desk.\n");
  vault.tokens.clear();
  vault.triggers.clear();
  vault.write("desk", "polled");
  await expect.poll(() => vault.replies("assistant")).toEqual(["echo: polled"]);
  expect(vault.tagged("agent/message/outbound")[0].path).toMatch(/^Inbox\/desk\//);

  await tandem.api("POST", "/api/agent-vaults", { vault: "default" });
  expect(await agents()).toEqual(["assistant", "resident"]);
  await tandem.api("POST", "/api/channels", { name: "resident", transport: "vault", config });
  expect((await tandem.api("GET", "/api/agent-vaults")).vaults.map(({ vault }) => vault)).toEqual([
    "default",
    "remote-default",
  ]);
});
