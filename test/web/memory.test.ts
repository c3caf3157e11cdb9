import { expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { addMember } from "../support/people.ts";

test("a member reads, edits and erases what an agent keeps for them, and is shown a change before replacing it", async () => {
  await using web = await startWeb();
  const { tandem } = web;
  const ada = await addMember(tandem, "Ada");
  const long = "feedback_how_to_answer_questions_about_the_household_budget.md";
  await ada.ask("assistant", `RUN cd ~/.claude-memory; echo green | tee tea.md ${long} MEMORY.md; ln -s /etc etc`);
  await using page = await web.open("/", { signedIn: false });
  await page.goto((await tandem.cli(["person", "link", "Ada"])).stdout.trim());
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const file = "/api/channels/assistant/memory/file?name=tea.md";

  await page.getByRole("link", { name: "Chat with assistant" }).click();
  await page.getByRole("link", { name: "Memory", exact: true }).click();
  await page.getByText("It is a link").waitFor();
  await checkPage(page, "memory");
  await press("Open tea.md");
  await page.getByLabel("Text").fill("<b>mint</b>");
  await ada.api("PUT", file, { ...(await ada.api("GET", file)), text: "black" });
  await press("Save");
  expect(await page.getByLabel("What it says now").inputValue()).toBe("black");
  await checkPage(page, "memory-conflict", { expected: /409/ });
  await press("Replace it");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect((await ada.api("GET", file)).text).toBe("<b>mint</b>");

  await press("Erase tea.md");
  await press("Erase for good");
  await page.getByText("tea.md", { exact: true }).waitFor({ state: "detached" });
  await press("Erase all");
  await press("Erase for good");
  await page.getByText("No memory files").waitFor();
});
