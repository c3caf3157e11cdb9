import { expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { startRemoteVault } from "../support/remote-vault/server.ts";

test("a vault is added, given an agent, seen to be down, and removed", async () => {
  await using vault = await startRemoteVault();
  await using web = await startWeb({ env: { PARACHUTE_AGENT_DEF_POLL_MS: "500" } });
  await using page = await web.open("/config");
  const dialog = page.getByRole("dialog");
  const button = (name) => page.getByRole("button", { name, exact: true });

  await button("Add a vault").click();
  await dialog.getByLabel("Vault", { exact: true }).fill("notes");
  await dialog.getByLabel("Server").fill(vault.url);
  await dialog.getByLabel("Token").fill("wrong");
  await button("Save").click();
  await dialog.getByRole("alert").getByText("Invalid API key").waitFor();
  await checkPage(page, "vault-dialog", { expected: /status of 400/ });
  await dialog.getByLabel("Token").fill("admin-token");
  await button("Save").click();
  await page.getByText("It tells Tandem of new notes at once.").waitFor();

  await page.goto(`${web.tandem.url}/app/agents/new`);
  await page.getByLabel("Name").fill("scout");
  await page.getByLabel("Vault", { exact: true }).selectOption("notes");
  await button("Create agent").click();
  await page.getByRole("heading", { name: "scout" }).waitFor();
  vault.store.update("Agents/scout", { metadata: { vault: "default" }, force: true });
  await expect.poll(() => vault.store.find("Agents/scout").metadata.status).toBe("pending");
  await page.reload();
  await page.getByText("reads and changes all notes in the vault default").waitFor();

  vault.fault = () => "drop";
  await web.tandem.ask("scout", "hello");
  await page.goto(`${web.tandem.url}/app/`);
  await page.getByText("The vault notes cannot be reached").waitFor();
  await page.goto(`${web.tandem.url}/app/config`);
  await button("Remove the vault notes").click();
  await dialog.getByText(/deliveries wait for it, and will be dropped/).waitFor();
  await dialog.getByRole("button", { name: "Cancel" }).click();
  await checkPage(page, "vault-down", { expected: /status of 400/ });
  await button("Remove the vault notes").click();
  await dialog.getByRole("button", { name: "Remove" }).click();
  await button("Remove the vault notes").waitFor({ state: "detached" });
  expect((await web.tandem.api("GET", "/api/agents")).agents.map(({ name }) => name)).toEqual(["assistant"]);
});
