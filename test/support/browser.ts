import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { expect } from "vitest";
import { ensureBuild } from "../../scripts/setup/build.js";
import { REPO } from "./checkout.ts";
import { SOAK } from "./soak.ts";
import { startTandem } from "./tandem.ts";

/** A folder in which `checkPage` saves a screenshot of each width and theme. */
const { WEB_SHOTS } = process.env;

const AXE = createRequire(import.meta.url).resolve("axe-core/axe.min.js");

const SCREENS = [
  { width: 390, height: 844 },
  { width: 1280, height: 800 },
];

const THEMES = ["dark", "light"];

/** Otherwise the narrow screen is checked in the dark theme, and the wide one in the light. */
const IS_EVERY_VIEW = WEB_SHOTS || SOAK;

/** A daemon, as from `startTandem(options)`, and a Chromium to visit it with. */
export async function startWeb({ isWholeBrowser = false, ...options } = {}) {
  await using owned = new AsyncDisposableStack();
  await ensureBuild(REPO, process.execPath, ["web"]);
  const tandem = owned.use(await startTandem(options));
  // A test's page is gone before optimised code pays off.
  const args = [
    "--disable-gpu",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--js-flags=--max-opt=1 --min-semi-space-size=16",
  ];
  const browser = owned.use(await chromium.launch({ executablePath: findChromium(isWholeBrowser), args }));
  const resources = owned.move();

  /**
   * A page of a new browser profile at `/app` + `path`, signed in unless told otherwise. `base` is a proxy's address.
   * `page.errors` collects its console errors, and `await using` closes it.
   */
  async function open(path = "/", { signedIn = true, base = tandem.url, isInstalled = false } = {}) {
    // Without a graphics card, an animation keeps a processor busy.
    const context = await browser.newContext({
      viewport: SCREENS[1],
      locale: "en-US",
      timezoneId: "UTC",
      reducedMotion: "reduce",
      // It would load the app a second time for every test, and hide requests from `page.route`.
      serviceWorkers: isInstalled ? "allow" : "block",
    });
    context.setDefaultTimeout(60_000);
    if (signedIn) {
      const { code } = await tandem.api("POST", "/api/sign-in-links");
      await context.request.get(`${base}/sign-in?code=${code}`, { maxRedirects: 0 });
    }
    const page = Object.assign(await context.newPage(), { errors: [], [Symbol.asyncDispose]: () => context.close() });
    page.on("console", (entry) => entry.type() === "error" && page.errors.push(entry.text()));
    page.on("pageerror", (error) => page.errors.push(String(error)));
    await page.goto(`${base}/app${path}`);
    return page;
  }

  return { tandem, open, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

/**
 * Checks the page as it stands, at both widths and in both themes: no sideways scroll, no axe violation, and no
 * console error so far. Chromium logs each refused request as one, so a test that causes some names them in `expected`.
 */
export async function checkPage(page, name, { expected = /$^/ } = {}) {
  if (!(await page.evaluate(() => "axe" in window))) {
    // The debugger is not bound by the page's content security policy.
    const debug = await page.context().newCDPSession(page);
    await debug.send("Runtime.evaluate", { expression: `${readFileSync(AXE, "utf8")}; undefined` });
  }
  for (const [index, screen] of SCREENS.entries()) {
    await page.setViewportSize(screen);
    for (const colorScheme of IS_EVERY_VIEW ? THEMES : [THEMES[index]]) {
      const view = `${name}-${screen.width}-${colorScheme}`;
      await page.emulateMedia({ colorScheme });
      await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
      if (WEB_SHOTS) await page.screenshot({ path: join(WEB_SHOTS, `${view}.png`) });
      expect(await page.evaluate(sidewaysScrollers), view).toEqual([]);
      expect(await page.evaluate(axeViolations), view).toEqual([]);
    }
  }
  expect(await page.evaluate(shellCommands), name).toEqual([]);
  expect(page.errors.filter((error) => !expected.test(error))).toEqual([]);
}

/** Presses Tab until `target` has the focus, which shows that the keyboard reaches it. */
export async function tabTo(page, target, key = "Tab") {
  await target.waitFor();
  // Finding an element by its role is slow, so that is done again only if it has been drawn anew.
  let element = await target.elementHandle();
  for (let presses = 0; presses < 150; presses++) {
    const hasFocus = await element.evaluate((one) => (one.isConnected ? one === document.activeElement : undefined));
    if (hasFocus) return;
    if (hasFocus === undefined) element = await target.elementHandle();
    else await page.keyboard.press(key);
  }
  throw new Error(`The keyboard does not reach ${target}.`);
}

async function axeViolations() {
  const { violations } = await window.axe.run({ resultTypes: ["violations"] });
  return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}

/** The commands that a page tells of, apart from those that no screen can stand in for, and what people and models wrote. */
function shellCommands() {
  return [...document.querySelectorAll("code")]
    .filter((code) => code.checkVisibility() && !code.closest("pre, .message:not(.from-tandem) .markdown"))
    .map((code) => code.textContent)
    .filter((text) => /^tandem (?!doctor|restore|backup|worker|service|open|secret forget-all)/.test(text));
}

function sidewaysScrollers() {
  return [...document.querySelectorAll("html, main, dialog[open], [role=log]")]
    .filter((element) => element.scrollWidth > element.clientWidth)
    .map((element) => `${element.tagName} is ${element.scrollWidth} px wide in ${element.clientWidth}`);
}

/** The headless shell is the same engine without the browser's own windows, which cost more than most pages. It shows no notifications. */
function findChromium(isWholeBrowser) {
  const found = [
    ...(isWholeBrowser ? [] : ["chromium-headless-shell"]),
    "chromium",
    "chromium-browser",
    "google-chrome",
  ]
    .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
  if (!found) throw new Error("The browser tests need Chromium. Install it, and put `chromium` on PATH.");
  return found;
}
