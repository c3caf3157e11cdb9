import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { WORKER } from "../support/cluster.ts";
import { startTandem } from "../support/tandem.ts";

test("Home lists the nodes and their load, and an agent can be pinned to one", async () => {
  await using web = await startWeb({ database: "postgres", env: { TANDEM_NODE_NAME: "alpha" } });
  const { tandem } = web;
  const env = { TANDEM_NODE_NAME: "beta", TANDEM_MODEL_URL: tandem.model.url };
  await using worker = await startTandem({ ...WORKER, database: tandem.database, env });
  const { noteId } = await tandem.define({ name: "scout" });

  await using page = await web.open(`/agents/${noteId}`);
  await page.getByText("Files", { exact: true }).click();
  await page.getByLabel("Runs on").selectOption("beta");
  await page.getByRole("button", { name: "Save" }).click();
  await expect.poll(async () => (await tandem.notes("path=Agents/scout"))[0].metadata.worker).toBe("beta");

  const resume = tandem.model.pause("slow");
  await tandem.until(await tandem.send("scout", "slow"), "running");
  await tandem.send("scout", "behind");
  await page.goto(`${tandem.url}/app/`);
  const beta = page.getByRole("listitem").filter({ hasText: "Worker, version" });
  await beta.getByText("Running 1 of 4 turns. 1 message waits for it.").waitFor();
  await checkPage(page, "home-nodes");
  resume();
  await worker.stop();
  await page.getByRole("button", { name: "Remove beta" }).click();
  await page.getByRole("button", { name: "Remove", exact: true }).click();
  await beta.waitFor({ state: "detached" });
  expect((await tandem.cli(["nodes", "rm", "alpha"])).stderr).toContain("alpha is running");

  await page.goto(`${tandem.url}/app/config`);
  await page.getByText("the cluster’s whole database").scrollIntoViewIfNeeded();
  await checkPage(page, "backup-cluster");
  await page.getByRole("button", { name: "Download a backup" }).click();
  for (const label of ["Passphrase", "The same again"]) await page.getByLabel(label).fill("correct horse battery");
  const confirm = page.getByRole("button", { name: "Download", exact: true });
  const [download] = await Promise.all([page.waitForEvent("download"), confirm.click()]);
  expect(gunzipSync(readFileSync(await download.path())).includes("SQLite format 3")).toBe(true);
});
