import { once } from "node:events";
import { connect, createServer } from "node:net";
import { beforeAll, expect, test } from "vitest";
import { checkPage, startWeb, tabTo } from "../support/browser.ts";

let web: Awaited<ReturnType<typeof startWeb>>;

beforeAll(async () => {
  web = await startWeb({ agents: [{ name: "scout" }] });
  return () => web[Symbol.asyncDispose]();
});

const screenOf = async (page) => (await page.locator(".xterm-rows").innerText()).replaceAll("\u00a0", " ");
const shows = (page, words) => expect.poll(() => screenOf(page)).toMatch(words);
const reaches = (page, state) => page.getByRole("status").getByText(state, { exact: true }).waitFor();

async function enter(page, line) {
  await page.keyboard.type(line);
  await page.keyboard.press("Enter");
}

async function swipeDown(page) {
  const devTools = await page.context().newCDPSession(page);
  const touch = (type, touchPoints) => devTools.send("Input.dispatchTouchEvent", { type, touchPoints });
  await touch("touchStart", [{ x: 150, y: 200 }]);
  for (const y of [250, 300, 350, 400]) await touch("touchMove", [{ x: 150, y }]);
  await touch("touchEnd", []);
}

/** A relay to the daemon, whose connections the test can cut. */
async function startRelay() {
  const sockets = new Set();
  const server = createServer((near) => {
    const far = connect(Number(new URL(web.tandem.url).port), "127.0.0.1");
    for (const socket of [near, far]) sockets.add(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
  };
  return { cut, url: `http://127.0.0.1:${server.address().port}`, [Symbol.dispose]: () => server.close(cut()) };
}

test("a shell by keyboard alone, which resizes and outlasts a broken connection and a reload", async () => {
  using relay = await startRelay();
  await using page = await web.open("/terminal/scout", { base: `${relay.url}/agent` });
  await tabTo(page, page.getByRole("radio", { name: /^Watch/ }));
  await checkPage(page, "terminal-empty");
  await page.keyboard.press("ArrowDown");
  await tabTo(page, page.getByRole("button", { name: "Open a shell" }));
  await page.keyboard.press("Enter");
  await reaches(page, "Live");
  // The last part asks the terminal what it is, which a replay must not answer again.
  await enter(page, String.raw`kept=$((6*7)); ls --color -F /usr; printf '\e[c'; read -sd c; echo wide $COLUMNS`);
  await shows(page, /wide 1\d\d/);
  await checkPage(page, "terminal-shell");

  relay.cut();
  await reaches(page, "Reconnecting");
  await reaches(page, "Live");
  await page.reload();
  await reaches(page, "Live");
  await shows(page, /wide 1\d\d/);
  await page.setViewportSize({ width: 390, height: 844 });
  await page.getByRole("button", { name: "Ctrl-C" }).waitFor();
  await enter(page, "echo $kept in $COLUMNS");
  await shows(page, /42 in [45]\d/);
  await enter(page, "yes");
  await shows(page, /y\ny\ny/);
  await page.getByRole("button", { name: "Ctrl-C" }).click();
  await shows(page, /workspace\$\s*$/);
  await enter(page, "seq 300");
  await shows(page, /^300$/m);
  await swipeDown(page);
  await expect.poll(() => screenOf(page)).not.toMatch(/^300$/m);

  await page.keyboard.press("Control+m");
  await tabTo(page, page.getByRole("button", { name: "End the shell" }));
  await page.keyboard.press("Enter");
  await tabTo(page, page.getByRole("dialog").getByRole("button", { name: "End the shell" }));
  await page.keyboard.press("Enter");
  await page.getByText("The terminal was closed.").waitFor();
  await page.reload();
  await page.getByText("The terminal was closed.").waitFor();
  expect(page.errors).toEqual([]);
});

test("watching a turn, then taking over its thread and handing it back", async () => {
  const { tandem } = web;
  await using page = await web.open("/terminal/scout?mode=take-over");
  await page.getByText("scout has no thread yet").waitFor();
  await page.getByRole("radio", { name: /^Watch/ }).check();
  await page.getByRole("button", { name: "Start watching" }).click();
  await shows(page, /No turn is running/);
  await tandem.ask("scout", "RUN echo $((6*7))");
  await shows(page, /→ Bash.*result: 42/s);
  await checkPage(page, "terminal-watch");

  const resume = tandem.model.pause("slow");
  await tandem.until(await tandem.send("scout", "slow"), "running");
  await page.getByRole("link", { name: "All terminals" }).click();
  await page.getByRole("radio", { name: /^Take over/ }).check();
  await page.getByRole("link", { name: "Watching scout" }).waitFor();
  await checkPage(page, "terminal-full");
  await page.getByRole("button", { name: "Take over the thread" }).click();
  await reaches(page, "Waiting");
  resume();
  await shows(page, /echo: slow.*for shortcuts/s);
  await page.keyboard.type("by hand");
  await shows(page, /by hand/);
  await page.keyboard.press("Enter");
  await shows(page, /echo: by hand/);
  await checkPage(page, "terminal-take-over");
  await page.getByRole("button", { name: "Hand back" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Hand back" }).click();
  expect(await tandem.ask("scout", "HISTORY")).toContain("by hand");
});

test("a browser whose sign-in is revoked loses its terminal", async () => {
  const { tandem } = web;
  const { terminal } = await tandem.api("POST", "/api/terminals", { agent: "scout", mode: "shell" });
  await using page = await web.open(`/terminal/scout?id=${terminal.id}`);
  await reaches(page, "Live");
  for (const { id } of (await tandem.api("GET", "/api/sign-ins")).signIns)
    await tandem.api("DELETE", `/api/sign-ins/${id}`);
  await page.locator(".xterm").waitFor({ state: "hidden" });
  expect((await tandem.api("GET", "/api/terminals")).terminals.at(-1)).toMatchObject({ id: terminal.id, viewers: 0 });
});
