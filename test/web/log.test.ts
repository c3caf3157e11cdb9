import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { slowTest } from "../support/slow-test.ts";

slowTest("Config shows an owner the log's warnings as text, and the rest on request", async () => {
  await using web = await startWeb();
  await web.tandem.ask("assistant", "hi");
  const warning = {
    level: 40,
    time: Date.now(),
    msg: "<b>a vault is down</b>",
    err: { message: "no answer", stack: "" },
  };
  appendFileSync(join(web.tandem.dataDir, "daemon.log"), `${JSON.stringify(warning)}\n`);
  await using page = await web.open("/config#log");
  const log = page.getByRole("region", { name: "Log", exact: true });
  await log.getByText(warning.msg).waitFor();
  expect(await log.getByRole("listitem").allInnerTexts()).not.toContainEqual(expect.stringContaining("turn ended"));
  await log.getByText('err="no answer"').waitFor();
  await log.getByLabel("What to show").selectOption("Everything");
  await log.getByText("turn ended").waitFor();
  await checkPage(page, "config-log");
});
