import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { variablesFile } from "../src/operations/service-files.ts";
import { PROXY_PASSWORD, startCompanyProxy } from "./support/company-proxy.ts";
import * as discord from "./support/discord.ts";
import { startFakeServer } from "./support/fake-server.ts";
import { ASK_TEST_DNS } from "./support/mail/dns.ts";
import { startDovecot } from "./support/mail/dovecot.ts";
import * as mail from "./support/mail/mailbox.ts";
import { startModel } from "./support/model.ts";
import { poll } from "./support/poll.ts";
import { signIn, startPushService } from "./support/push.ts";
import * as slack from "./support/slack.ts";
import { slowTest } from "./support/slow-test.ts";
import { startTandem } from "./support/tandem.ts";
import * as telegram from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";

/** A daemon whose model is behind the proxy. As under a service, its variables come from a file. */
async function startBehindProxy({ agents = [] } = {}) {
  await using owned = new AsyncDisposableStack();
  const proxy = owned.use(await startCompanyProxy());
  const model = owned.use(await startModel());
  const nodeArgs = [...ASK_TEST_DNS];
  const push = owned.use(await startPushService(proxy.publish("push")));
  const tandem = owned.use(
    await startTandem({
      ...{ agents, nodeArgs },
      env(home) {
        writeFileSync(join(home, "variables"), variablesFile({ ...proxy.env, TANDEM_PROXY_LOOKUPS: "1" }));
        nodeArgs.push(`--env-file=${join(home, "variables")}`);
        return { TANDEM_MODEL_URL: proxy.publish("model")(model.url), TANDEM_PUSH_URL: push.url };
      },
    }),
  );
  const resources = owned.move();
  return { proxy, push, tandem, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

test("the key check, the model, a push and an agent's own calls go through the proxy, and trust its authority", async () => {
  await using setup = await startBehindProxy();
  const { proxy, push, tandem } = setup;
  using site = await startFakeServer(() => new Response("the site\n"));
  const url = proxy.publish("site")(site.url);

  const { stdout } = await tandem.cli(["doctor"]);
  expect(stdout).toContain("https://model.outside.test accepts");
  expect(stdout).toContain(`go through ${proxy.host}`);

  const app = await signIn(tandem);
  const phone = push.subscribe((await app("GET", "/api/push")).publicKey);
  await app("PUT", "/api/push", phone.subscription);
  const calls = [url, url.replace("https", "http"), `${url}:8443`, `--noproxy '*' ${site.url}`];
  const text = `RUN ${calls.map((call) => `curl -sf ${call} || echo no`).join("; ")}`;
  await app("POST", "/api/channels/assistant/send", { text });
  await poll(() => phone.pushes).toHaveLength(1);
  expect((await tandem.replies("assistant")).join()).toContain("the site\nthe site\nno\nno");
  expect(new Set(proxy.asked)).toEqual(
    new Set([...["model", "site", "push"].map((name) => `CONNECT ${name}.outside.test:443`), "GET site.outside.test"]),
  );
  expect(tandem.output()).not.toContain(encodeURIComponent(PROXY_PASSWORD));
});

slowTest("a restricted agent reaches its listed hosts through the proxy, with a secret and on any port", async () => {
  await using setup = await startBehindProxy({
    agents: [{ name: "clerk", network: "restricted", egress: "site.outside.test" }],
  });
  const { proxy, tandem } = setup;
  using site = await startFakeServer(({ headers }) => new Response(`${headers.get("x-key") === "a-made-up-value"}\n`));
  const [url, other] = ["site", "other"].map((name) => proxy.publish(name)(site.url));
  proxy.ports.push(8443);
  const secret = ["secret", "set", "KEY", "--agent", "clerk", "--for", "site.outside.test"];
  expect(await tandem.cli(secret, "a-made-up-value")).toMatchObject({ code: 0 });
  const calls = [url, `${url}:8443`, other].map((one) => `curl -sf -H "X-Key: $KEY" ${one} || echo no`);
  await tandem.ask("clerk", `RUN ${calls.join("; ")}; env | grep -c corp`);
  expect((await tandem.replies("clerk")).join()).toContain("true\nfalse\nno\n0");
  expect(proxy.asked.join()).not.toContain("other");
});

slowTest("each chat service works through the proxy, and again after it has restarted", async () => {
  await using setup = await startBehindProxy();
  const { proxy, tandem } = setup;
  using bots = await startTelegram();
  using workspace = await slack.startSlack(proxy.publish("slack"));
  using guild = await discord.startDiscord(proxy.publish("discord"));
  await using dovecot = await startDovecot();
  await using mailbox = await mail.startMailbox(dovecot);
  const bot = bots.addBot();
  const servers = {
    imap: proxy.publish("imap", "imaps")(mailbox.config.imap),
    smtp: proxy.publish("smtp", "smtps")(mailbox.config.smtp),
  };
  const add = (transport, config) =>
    tandem.api("POST", "/api/channels", { name: transport, transport, config: { ...config, agent: "assistant" } });

  await expect(add("email", { ...mailbox.config, ...servers })).rejects.toThrow("add the server to NO_PROXY");
  proxy.ports.push(993, 465);
  for (const [transport, config, owner] of [
    ["email", { ...mailbox.config, ...servers }, mail.OWNER],
    ["telegram", { token: bot.token, apiRoot: proxy.publish("telegram")(bots.url) }, telegram.OWNER.id],
    ["slack", workspace.config(), slack.OWNER],
    ["discord", guild.config(), discord.OWNER],
  ]) {
    await add(transport, config);
    expect(await tandem.cli(["channel", "allow", transport, String(owner)])).toMatchObject({ code: 0 });
  }
  await poll(async () => (await tandem.cli(["channel", "status", "email"])).stdout).toContain("is listening");

  const chats = [bot.privately(telegram.OWNER), workspace.chat(slack.OWNER), guild.chat(discord.OWNER)];
  for (const word of ["first", "second"]) {
    await poll(() => workspace.isDrained() && guild.isConnected()).toBe(true);
    for (const chat of chats) chat.write(word);
    await mailbox.write({ text: word });
    for (const chat of chats) await poll(() => chat.texts().join()).toContain(`echo: ${word}`);
    await poll(() => mailbox.sent.map(({ text }) => text).join()).toContain(word);
    await tandem.idle();
    proxy.cut();
  }
  expect([bots.violations, workspace.violations, guild.violations]).toEqual([[], [], []]);
});

slowTest("a proxy that refuses, or cannot be used, is named as the cause, without its password", async () => {
  using proxy = await startCompanyProxy();
  await using tandem = await startTandem({ start: false, env: { TANDEM_MODEL_URL: "https://model.outside.test" } });
  for (const [given, cause] of [
    [`ada:wrong-word@${proxy.host}`, `the proxy ${proxy.host} wants a valid user name and password`],
    [proxy.env.HTTPS_PROXY, `the proxy ${proxy.host} answers 503 for model.outside.test:443`],
    [`socks5://ada:wrong-word@${proxy.host}`, "HTTPS_PROXY must be an HTTP proxy"],
  ]) {
    tandem.env.HTTPS_PROXY = given;
    const { stdout, stderr } = await tandem.cli(["doctor"]);
    expect(stdout).toContain(`cannot be reached (${cause}`);
    expect(stdout + stderr).not.toMatch(/wrong-word|p%40ss/);
  }
});

slowTest("a model on plain HTTP is asked for by its whole URL, by the key check and by a turn", async () => {
  using proxy = await startCompanyProxy();
  await using model = await startModel();
  const TANDEM_MODEL_URL = proxy.publish("model", "http")(model.url);
  await using tandem = await startTandem({ env: { HTTP_PROXY: proxy.env.HTTP_PROXY, TANDEM_MODEL_URL } });
  expect((await tandem.cli(["doctor"])).stdout).toContain(`${TANDEM_MODEL_URL} accepts`);
  expect(await tandem.ask("assistant", "hello")).toBe("echo: hello");
  expect(new Set(proxy.asked)).toEqual(new Set(["POST model.outside.test"]));
});
