import { test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";

test("the shell opens", async () => {
  await using web = await startWeb();
  await using page = await web.open("/chat/x");
  await page.getByRole("heading", { name: "Chat" }).waitFor();
  await checkPage(page, "shell");
});
