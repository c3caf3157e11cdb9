import { afterAll, beforeAll, expect, test } from "vitest";
import { checkPage, startWeb } from "../support/browser.ts";
import { chatOf } from "../support/chat.ts";
import { poll } from "../support/poll.ts";
import { startProxy } from "../support/proxy.ts";
import { startPushService } from "../support/push.ts";
import { startSpeechServer } from "../support/speech.ts";

let web: Awaited<ReturnType<typeof startWeb>>;
let service: Awaited<ReturnType<typeof startPushService>>;
beforeAll(async () => {
  service = await startPushService();
  web = await startWeb({
    agents: [{ name: "scout" }],
    env: { TANDEM_PUSH_URL: service.url, TANDEM_PUBLIC_URL: "https://tandem.test" },
    isWholeBrowser: true,
  });
});
afterAll(async () => {
  await web[Symbol.asyncDispose]();
  service[Symbol.dispose]();
});

const isInstalled = (page) => page.waitForFunction(() => navigator.serviceWorker.controller);

test("the app installs, opens with no connection, and sends once what was written meanwhile", async () => {
  using proxy = await startProxy(() => web.tandem.url, "/agent");
  await using page = await web.open("/chat/assistant", { base: proxy.url, isInstalled: true });
  const chat = chatOf(page);
  await chat.box.waitFor();
  await isInstalled(page);
  const debug = await page.context().newCDPSession(page);
  const { errors, url, data } = await debug.send("Page.getAppManifest");
  expect([errors, JSON.parse(data).display]).toEqual([[], "standalone"]);
  for (const { src } of JSON.parse(data).icons)
    expect((await fetch(new URL(src, url))).headers.get("content-type")).toBe("image/png");

  proxy.cut();
  await page.goto(`${proxy.url}/app/chat/assistant?thread=new`);
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "list.txt", mimeType: "text/plain", buffer: Buffer.from("milk") });
  for (const text of ["from the train", "and one more"]) {
    await chat.box.fill(text);
    await chat.box.press("Enter");
  }
  await page.getByText("It goes when Tandem can be reached").last().waitFor();
  await checkPage(page, "phone-offline", { expected: /502|ERR_/ });
  await page.goto(`${proxy.url}/app/schedules`);
  await page.getByRole("link", { name: "write in the chat" }).click();
  await chat.box.waitFor();
  proxy.isDown = false;
  await poll(() => web.tandem.replies("assistant")).toEqual(["echo: from the train", "echo: and one more"]);
  const [first, second, ...more] = (await web.tandem.messages("assistant")).filter(
    ({ sender }) => sender === "operator",
  );
  expect([first.files[0].name, second.threadId, more]).toEqual(["list.txt", first.threadId, []]);
  await web.tandem.api("POST", "/api/unread/clear");
});

test("a push comes only when nobody looks, is shown, and opens its thread", async () => {
  const { tandem } = web;
  await using page = await web.open("/chat/scout?thread=new", { isInstalled: true });
  const [context, chat] = [page.context(), chatOf(page)];
  await context.grantPermissions(["notifications"]);
  await isInstalled(page);
  // Chromium would subscribe at its maker's service.
  let phone: ReturnType<typeof service.subscribe>;
  await page.exposeFunction("subscribeAt", (key) => {
    phone ??= service.subscribe(Buffer.from(key).toString("base64url"));
    return phone.subscription;
  });
  await page.evaluate(() => {
    PushManager.prototype.getSubscription = async () => null;
    PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
      const subscription = await window.subscribeAt([...applicationServerKey]);
      return { toJSON: () => subscription };
    };
  });
  await chat.button("Notifications: off").click();
  await chat.button("Turn on for this device").click();
  await chat.button("Send a test").click();
  await poll(() => phone.pushes.splice(0)).toMatchObject([{ body: "Notifications work on this device." }]);
  await checkPage(page, "phone-notifications");
  await page.keyboard.press("Escape");

  await chat.say("while I look");
  await chat.reply("echo: while I look").waitFor();
  await tandem.idle();
  expect(phone.pushes).toEqual([]);
  const resume = tandem.model.pause("while I am away");
  await chat.say("while I am away");
  const thread = page.url();
  await chat.channel("assistant").click();
  await page.getByRole("heading", { level: 1, name: "assistant" }).waitFor();
  resume();
  await poll(() => phone.pushes).toMatchObject([
    { title: "scout: while I look", body: "echo: while I am away", unread: 1 },
  ]);
  await page
    .getByRole("link", { name: /^while I look/ })
    .getByLabel("Unread")
    .waitFor();
  await page.getByLabel("1 unread").waitFor();
  await checkPage(page, "phone-unread");

  // Chromium forgets a notification that it is asked about before it has shown it.
  const [worker] = context.serviceWorkers();
  await worker.evaluate(() => {
    const show = registration.showNotification.bind(registration);
    registration.showNotification = (...given) => show(...given).then(() => Object.assign(self, { hasShown: true }));
  });
  const debug = await context.newCDPSession(page);
  const registered = new Promise((resolve) => debug.on("ServiceWorker.workerRegistrationUpdated", resolve));
  await debug.send("ServiceWorker.enable");
  const [{ registrationId }] = (await registered).registrations;
  await debug.send("ServiceWorker.deliverPushMessage", {
    origin: tandem.url,
    registrationId,
    data: JSON.stringify(phone.pushes[0]),
  });

  await poll(() => worker.evaluate(() => self.hasShown)).toBe(true);
  await poll(() =>
    worker.evaluate(async () => (await registration.getNotifications()).map(({ body }) => body)),
  ).toEqual(["echo: while I am away"]);
  await worker.evaluate(async () => {
    const [notification] = await registration.getNotifications();
    // Only the browser's own events can be waited on.
    dispatchEvent(
      Object.assign(new NotificationEvent("notificationclick", { notification }), {
        waitUntil: (done) => done.catch(() => {}),
      }),
    );
  });
  await page.waitForURL(thread);
  await page.getByLabel("1 unread").waitFor({ state: "detached" });
  expect(service.violations).toEqual([]);
});

test("Config shows a code whose link signs a phone in, and a token has a name", async () => {
  await using page = await web.open("/config");
  await page.getByRole("button", { name: "Show a code" }).click();
  await page.getByRole("img", { name: "The link as a QR code" }).waitFor();
  await checkPage(page, "phone-code");
  const link = new URL(await page.getByLabel("The link", { exact: true }).inputValue());
  expect(link.origin).toBe("https://tandem.test");
  const { headers } = await fetch(web.tandem.url + link.pathname + link.search, { redirect: "manual" });
  expect(headers.get("set-cookie")).toMatch(/^tandem_/);
  await page.keyboard.press("Escape");

  await page.getByRole("button", { name: "Make a token" }).click();
  await page.getByLabel("Name").fill("Backup script");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Revoke Backup script" }).waitFor();
});

test("dictation goes into the box, and a recording that cannot be read is kept", async () => {
  using speech = await startSpeechServer(async (file) => `${file.name} is ${file.size > 0 ? "heard" : "empty"}`);
  await web.tandem.api("POST", "/api/credentials/speech", speech.config);
  await using page = await web.open("/chat/scout");
  const chat = chatOf(page);
  async function dictate() {
    await chat.button("Dictate").click();
    await page.getByText("Listening…").waitFor();
    await checkPage(page, "phone-dictation", { expected: /409/ });
    await chat.button("End the dictation").click();
  }
  await chat.box.fill("Note:");
  await dictate();
  await poll(() => chat.box.inputValue()).toBe("Note: voice.webm is heard");
  speech.unplug();
  await dictate();
  await page.getByText("cannot be reached. The recording is attached").waitFor();
  await chat.button("Remove dictation.webm").waitFor();
});
