import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { REPO } from "../support/checkout.ts";
import { inBackground, WITH_NODE } from "../support/preview.ts";
import { scratchFolder } from "../support/scratch.ts";

const site = scratchFolder();
const MODULES = join(REPO, "node_modules");
const writeTitle = (title) =>
  writeFileSync(
    join(site.path, "main.js"),
    `document.querySelector("h1").textContent = "${title}"; import.meta.hot.accept();`,
  );

let web: Awaited<ReturnType<typeof startWeb>>;
beforeAll(async () => {
  writeFileSync(join(site.path, "index.html"), '<h1></h1><script type="module" src="/main.js"></script>');
  writeTitle("First");
  web = await startWeb({
    // A second loopback address stands in for a tailnet's.
    args: ["--host", "127.0.0.2", "--public-url", "http://my-server.localhost"],
    agents: [{ name: "builder", ...WITH_NODE, workspace: site.path, mounts: [...WITH_NODE.mounts, MODULES] }],
  });
  await web.tandem.ask("builder", inBackground(`node ${MODULES}/vite/bin/vite.js`));
});
afterAll(async () => {
  await web?.[Symbol.asyncDispose]();
  site[Symbol.dispose]();
});

test.each([
  ["localhost", /^p\w+\.localhost$/],
  ["my-server.localhost", /^127\.0\.0\.2$/],
  ["127.0.0.2", /^\[::ffff:7f00:2\]$/],
])("from %s, a Vite server opens with hot reload, and has no hold on the sign-in", async (appHost, previewHost) => {
  const base = web.tandem.url.replace("127.0.0.1", appHost);
  const { code } = await web.tandem.api("POST", "/api/sign-in-links");
  await using app = await web.open("/", { signedIn: false, base });
  await app.goto(`${base}/sign-in?code=${code}`);
  await app.goto(`${base}/app/chat/builder`);
  const link = app.getByRole("link", { name: "Open preview" });
  await link.waitFor();
  if (appHost === "localhost") await checkPage(app, "chat-preview");
  const [signIn] = await app.context().cookies();

  const opened = app.context().waitForEvent("page");
  const connected = app.context().waitForEvent("console", (entry) => entry.text().includes("[vite] connected"));
  await link.click();
  const preview = await opened;
  await connected;
  expect(new URL(preview.url()).hostname).toMatch(previewHost);
  await preview.evaluate(() => Object.assign(window, { isSamePage: true }));
  writeTitle(`For ${appHost}`);
  await preview.getByRole("heading", { name: `For ${appHost}` }).waitFor();
  expect(await preview.evaluate(() => [window.isSamePage, window.opener, document.cookie])).toEqual([true, null, ""]);

  // The page does its worst with the app's address and the name of its cookie.
  await preview.evaluate(
    async ({ base, name, appHost }) => {
      const cookies = [`${name}=mine; path=/api; domain=${appHost}`, `${name}=mine; path=/api`];
      // biome-ignore lint/suspicious/noDocumentCookie: it is what such a page would do
      for (const cookie of cookies) document.cookie = cookie;
      const body = JSON.stringify({ text: "from the page" });
      const sending = { method: "POST", body, mode: "no-cors", credentials: "include" };
      await fetch(`${base}/api/channels/builder/send`, sending).catch(() => {});
    },
    { base, name: signIn.name, appHost },
  );
  expect((await app.context().cookies()).filter(({ domain }) => domain.replace(/^\./, "") === appHost)).toEqual([
    signIn,
  ]);
  expect(JSON.stringify(await web.tandem.messages("builder"))).not.toContain("from the page");

  await app.evaluate(() => fetch("/api/session", { method: "DELETE" }));
  expect(await preview.evaluate(async () => (await fetch("/main.js")).status)).toBe(403);
});
