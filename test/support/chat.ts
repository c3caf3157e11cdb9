/** The parts of the chat page that tests work with. */
export function chatOf(page) {
  const box = page.getByRole("textbox", { name: "Message", exact: true });
  const log = page.getByRole("log");
  return {
    box,
    log,
    live: log.getByRole("article", { name: "Reply under way" }),
    replies: log.locator("article.outbound[data-id]"),
    sent: (text) => log.locator("article.inbound").filter({ hasText: text }),
    reply: (text) => log.locator("article.outbound[data-id]").filter({ hasText: text }),
    /** A channel's link in the list, which may have gained its mark. */
    channel: (name) => page.getByRole("link", { name: new RegExp(`^${name}( Unread)?$`) }),
    button: (name) => page.getByRole("button", { name, exact: true }),

    /** Resolves once the daemon has the message. */
    async say(text) {
      await box.fill(text);
      await box.press("Enter");
      await log.locator("article.inbound").filter({ hasText: text }).last().waitFor();
    },
  };
}
