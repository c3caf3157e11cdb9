import { tabTo } from "./browser.ts";

/** Works a page by keyboard alone. `within` narrows where a control is looked for. */
export function keysOf(page) {
  const press = async (target, key = "Enter") => {
    // Going the short way round saves most of the presses.
    const isBehind = await target.evaluate(
      (element) => element.compareDocumentPosition(document.activeElement) === Node.DOCUMENT_POSITION_FOLLOWING,
    );
    await tabTo(page, target, isBehind ? "Shift+Tab" : "Tab");
    await page.keyboard.press(key);
  };
  return {
    press,
    button: (name, within = page) => press(within.getByRole("button", { name, exact: true })),

    async type(label, text, within = page) {
      await press(within.getByLabel(label, { exact: true }), "ControlOrMeta+a");
      await page.keyboard.insertText(text);
    },

    /** Presses a button of the open dialog, and waits for it to close. */
    async confirm(name) {
      await press(page.getByRole("dialog").getByRole("button", { name, exact: true }));
      await page.getByRole("dialog").waitFor({ state: "detached" });
    },
  };
}
