import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { keysOf } from "../support/keys.ts";
import { API_KEY } from "../support/model.ts";
import { startTandem } from "../support/tandem.ts";

const PASSPHRASE = "correct horse battery";

test("the download restores on a new machine: whole with its passphrase, and without it Home lists the secrets", async () => {
  await using web = await startWeb({ database: "sqlite", env: { TANDEM_API_KEY: undefined } });
  const { tandem } = web;
  await tandem.api("POST", "/api/credentials/claude", { token: API_KEY });
  await tandem.api("POST", "/api/credentials/env", { name: "WORD", value: "the first" });
  await using page = await web.open("/config");
  const keys = keysOf(page);

  // Adding a variable whose name is taken replaces that one.
  await page.getByRole("button", { name: "Add a variable" }).click();
  await keys.type("Variable", "WORD");
  await keys.type("Value", "the second");
  await page.getByLabel("The agent", { exact: true }).selectOption("Can read it");
  const sealed = () => tandem.sql("select sealed from secrets where name = 'WORD'");
  const before = sealed();
  const question = page.getByRole("dialog", { name: "Replace WORD?" });
  await keys.button("Store");
  await keys.button("Cancel", question);
  expect(sealed()).toEqual(before);
  await keys.button("Store");
  await keys.button("Replace", question);
  await expect.poll(() => page.getByRole("dialog").count()).toBe(0);

  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  await page.getByRole("button", { name: "Download a backup" }).click();
  for (const label of ["Passphrase", "The same again"]) await keys.type(label, PASSPHRASE);
  await checkPage(page, "backup-download");
  const [download] = await Promise.all([page.waitForEvent("download"), keys.confirm("Download")]);
  expect(download.suggestedFilename()).toMatch(/^tandem-\w+\.tar\.gz$/);
  const file = await download.path();
  const key = readFileSync(join(tandem.dataDir, "secret.key"), "utf8").trim();
  expect(gunzipSync(readFileSync(file)).includes(key)).toBe(false);
  expect(urls.filter((url) => url.includes("horse"))).toEqual([]);

  await using other = await startTandem({ database: "sqlite", start: false, env: { TANDEM_API_KEY: undefined } });
  expect(await other.cli(["restore", file], "a wrong one")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not this backup's passphrase. Nothing has changed"),
  });
  expect(readdirSync(other.dataDir, { recursive: true }).sort()).toEqual(["backups", "daemon.lock"]);
  expect(await other.cli(["restore", file], PASSPHRASE)).toMatchObject({ code: 0, stderr: "" });
  await other.start();
  expect(await other.ask("assistant", "RUN echo $WORD")).toBe("result: the second");

  await page.goto("about:blank");
  await tandem.stop();
  rmSync(tandem.dataDir, { recursive: true });
  expect((await tandem.cli(["restore", "--no-key", file])).stderr).toMatch(/credential operator .*\n.*variable WORD /);
  await tandem.start();
  const id = await tandem.send("assistant", "RUN echo $WORD");
  await tandem.until(id, "held");
  await using home = await web.open("/");
  const again = keysOf(home);
  await home.getByText("WORD has to be entered again").waitFor();
  await checkPage(home, "unreadable-secrets");
  await again.button("Enter again: operator");
  await again.type("Key", API_KEY);
  await again.confirm("Store");
  await expect.poll(async () => (await tandem.timeline(id)).message.reason).toContain("variable WORD");
  await again.button("Enter again: WORD");
  await again.type("Value", "the third");
  await again.confirm("Store");
  expect((await tandem.outcome(id)).replies).toMatchObject([{ text: "result: the third" }]);
});
