import { afterAll, beforeAll, expect, test } from "vitest";
import { checkPage, startWeb, tabTo } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";

const PASSWORD = "a long enough password";

let web: Awaited<ReturnType<typeof startWeb>>;
beforeAll(async () => {
  web = await startWeb();
});
afterAll(() => web[Symbol.asyncDispose]());

test("the old addresses lead to the app, also under /agent", async () => {
  const landing = async (path) => (await fetch(web.tandem.url + path)).url.slice(web.tandem.url.length);
  for (const prefix of ["", "/agent"]) {
    for (const path of ["", "/", "/app", "/home", "/agents", "/jobs", "/admin"]) {
      expect(await landing(prefix + path), prefix + path).toBe(`${prefix}/app/`);
    }
    expect(await landing(`${prefix}/ui`)).toBe(`${prefix}/app/chat`);
  }
});

test("a deep link finds its files, which are compressed and cached; the page is neither cached nor lax", async () => {
  const address = `${web.tandem.url}/agent/app/notes/a%2Fb/c`;
  const page = await fetch(address);
  const html = await page.text();
  expect(page.headers.get("cache-control")).toBe("no-store");
  expect(page.headers.get("content-security-policy")).toMatch(
    /^default-src 'none'; script-src 'self';.* img-src 'self';/,
  );
  const base = new URL(/<base href="(.*?)"/.exec(html)[1], address);
  expect(base.pathname).toBe("/agent/app/");

  const script = new URL(/<script.* src="(.*?)"/.exec(html)[1], base);
  const [zipped, plain] = await Promise.all(
    ["gzip", "gzip;q=0"].map((encoding) => fetch(script, { headers: { "accept-encoding": encoding } })),
  );
  expect([zipped, plain].map(({ headers }) => headers.get("content-encoding"))).toEqual(["gzip", null]);
  expect(zipped.headers.get("cache-control")).toContain("immutable");
  expect(await zipped.text()).toBe(await plain.text());
  for (const name of ["gone.js", "..%2Findex.html", "%00", "x".repeat(300)]) {
    expect((await fetch(new URL(`assets/${name}`, base))).status, name).toBe(404);
  }
});

test("a link signs in once, and signing out ends it", async () => {
  const { code } = await web.tandem.api("POST", "/api/sign-in-links");
  const link = `${web.tandem.url}/sign-in?code=${code}`;
  await using page = await web.open("/", { signedIn: false });
  await page.getByText("tandem open").waitFor();
  expect(await page.getByLabel("Password").count()).toBe(0);

  await page.goto(link);
  await page.getByRole("button", { name: "Sign out" }).click();
  expect(await page.evaluate(() => document.cookie)).toBe("");
  await page.getByRole("dialog").getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("heading", { name: "Sign in to Tandem" }).waitFor();

  await page.goto(link);
  await page.getByText("That link has been used").waitFor();
  expect(await page.getByRole("navigation").count()).toBe(0);
});

test("a sign-in that ends asks for the password, and the page comes back as it was", async () => {
  const { tandem } = web;
  await tandem.api("PUT", "/api/password", { password: PASSWORD });
  await using page = await web.open("/chat/assistant");
  const chat = chatOf(page);
  await chat.box.fill("not lost");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "kept.txt", mimeType: "text/plain", buffer: Buffer.from("x") });
  for (const { id } of (await tandem.api("GET", "/api/sign-ins")).signIns)
    await tandem.api("DELETE", `/api/sign-ins/${id}`);
  // The end of the live stream may have hidden the box already.
  await page.keyboard.press("Enter");
  await page.getByText("Your sign-in has ended").waitFor();

  await tabTo(page, page.getByLabel("Password"));
  await page.keyboard.type("wrong\n");
  await page
    .getByRole("alert")
    .filter({ hasText: /password/i })
    .waitFor();
  await checkPage(page, "sign-in", { expected: /401/ });
  await page.getByLabel("Password").fill(PASSWORD);
  await page.keyboard.press("Enter");
  // It is still in the box, or else it was waiting in the outbox and has now gone.
  await page.getByText("kept.txt").waitFor();
  await chat.box.press("Enter");
  await chat.reply("not lost").waitFor();
  expect(await tandem.textsFrom("operator", "assistant")).toEqual(["not lost"]);
});

test("the chosen theme overrules the system's, and survives a reload", async () => {
  await using page = await web.open("/no/such/page");
  const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await page.getByRole("heading", { name: "No such page" }).waitFor();
  const light = await paper();
  await page.getByRole("button", { name: "Switch to light" }).click();
  await page.getByRole("button", { name: "Switch to dark" }).click();
  await page.reload();
  await page.getByRole("button", { name: "Theme: dark" }).waitFor();
  expect(await paper()).not.toBe(light);
});
