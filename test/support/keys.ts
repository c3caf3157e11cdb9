import { tabTo } from "./browser.ts";

/** Works a page by keyboard alone. `within` narrows where a control is looked for. */
export function keysOf(page) {
  const press = async (target, key = "Enter") => {
    await tabTo(page, target);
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
