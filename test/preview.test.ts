import { once } from "node:events";
import { expect, test } from "vitest";
import { clockOf, FAKE_CLOCK, MINUTE } from "./support/clock.ts";
import { addMember } from "./support/people.ts";
import { poll } from "./support/poll.ts";
import { enter, inBackground, serveMirror, visit, WITH_NODE } from "./support/preview.ts";
import { descendantsOf } from "./support/processes.ts";
import { startTandem } from "./support/tandem.ts";
import { addBot, arrival, FRIEND, OWNER, shareTelegram } from "./support/telegram/rig.ts";
import { startTelegram } from "./support/telegram/server.ts";

const rig = shareTelegram({ env: { TANDEM_PREVIEW_URL: "https://*.previews.test", TANDEM_IDLE_SECONDS: "3" } });
const WEBSOCKET = { headers: { connection: "Upgrade", upgrade: "websocket" } };

/** Waits for the one preview of a channel's thread, as `api` sees it. */
async function previewIn(api, channel) {
  const [{ id }] = (await api("GET", `/api/threads?channel=${channel}`)).threads;
  const list = async () => (await api("GET", `/api/threads/${id}/previews`)).previews;
  await poll(list).toHaveLength(1);
  return { threadId: id, list, ...(await list())[0] };
}

test.concurrent("a server that is left running gets a link, sees none of Tandem's keys, and is kept until /stop", async () => {
  const { tandem } = rig;
  const egress = [new URL(tandem.model.url).host];
  await tandem.define({ name: "builder", network: "restricted", egress, ...WITH_NODE });
  await tandem.define({ name: "idler" });
  const notWeb = "socat TCP4-LISTEN:5432,fork SYSTEM:'echo no'";
  const untilUp = "until (: </dev/tcp/::1/8000); do sleep 0.05; done";
  await tandem.ask("builder", `RUN (${serveMirror(8000, "::1")} & ${notWeb} & ${untilUp}) >/dev/null 2>&1`);
  const { threadId, port, url, list } = await previewIn(tandem.api, "builder");
  expect([port, new URL(url).hostname]).toEqual([8000, expect.stringMatching(/^p\w+\.previews\.test$/)]);
  await poll(() => tandem.notices("builder")).toEqual([expect.stringContaining("running on port 8000")]);
  expect((await tandem.cli(["thread", "preview", threadId])).stdout).toBe(`${url}\n`);

  const get = await enter(tandem, url);
  expect(get.cookie).toMatch(/^__Host-/);
  const answers = {
    "set-cookie": ["tandem_x=1", "own=1; Domain=previews.test; Path=/"],
    ...{ location: "http://localhost:8000/next", "clear-site-data": '"*"', "x-accel-redirect": "/internal" },
  };
  const { headers, text } = await get(`/api/tokens?headers=${encodeURIComponent(JSON.stringify(answers))}`, {
    body: "x".repeat(300_000),
    headers: {
      cookie: `${get.cookie}; tandem_other=1; own=1`,
      authorization: `Bearer ${tandem.token}`,
      origin: get.origin,
    },
  });
  const seen = JSON.parse(text);
  expect(seen.headers).toMatchObject({ host: "localhost:8000", origin: "http://localhost:8000", cookie: "own=1" });
  expect([seen.body.length, JSON.stringify(seen.headers).includes("tandem_")]).toEqual([300_000, false]);
  expect(headers).toMatchObject({ "set-cookie": ["own=1; Path=/"], location: `${get.origin}/next` });
  expect([headers["clear-site-data"], headers["x-accel-redirect"]]).toEqual([undefined, undefined]);
  expect(headers["content-security-policy"]).toContain("default-src 'self'");
  expect(await visit(tandem, `${get.origin}/`)).toMatchObject({ status: 403 });

  // A process that became idle later has been ended for that, and the server's has not.
  const isUp = (mark) => descendantsOf(tandem.pid).some(({ command }) => command.includes(mark));
  await tandem.ask("idler", "RUN (sleep 613 &) >/dev/null 2>&1");
  await poll(() => isUp("sleep 613")).toBe(false);
  expect([await get("/"), await list()]).toMatchObject([{ status: 200 }, [{ port: 8000 }]]);

  expect(await tandem.ask("builder", "/stop")).toBe("Stopped.");
  await poll(async () => (await get("/")).status).toBe(403);
  expect(await tandem.ask("builder", "/preview")).toContain("No web server is running");
});

test.concurrent("a link is its holder's, opens one preview, and ends with their access", async () => {
  const { tandem } = rig;
  await tandem.define({ name: "studio", ...WITH_NODE });
  const [ada, bo] = await Array.fromAsync(["Ada", "Bo"], (name) => addMember(tandem, name, { agents: ["studio"] }));
  await Promise.all([ada, bo].map((member) => member.ask("studio", inBackground(serveMirror(8000)))));
  const [hers, his] = await Array.fromAsync([ada, bo], ({ api }) => previewIn(api, "studio"));
  expect(await bo.request("GET", `/api/threads/${hers.threadId}/previews`)).toMatchObject({ status: 404 });

  const [asAda, asBo] = await Array.fromAsync([hers, his], ({ url }) => enter(tandem, url));
  expect(await asAda("/", { headers: { cookie: asBo.cookie } })).toMatchObject({ status: 403 });
  expect(await visit(tandem, his.url.replace(asBo.origin, asAda.origin))).toMatchObject({ status: 403 });
  expect(await asAda("/", { headers: { ...WEBSOCKET.headers, origin: asBo.origin } })).toMatchObject({ status: 403 });

  const { socket } = await asAda("/", WEBSOCKET);
  socket.write("ping");
  expect(String(await once(socket, "data"))).toBe("ping");
  const closed = once(socket, "close");
  const { tokens } = await tandem.api("GET", "/api/tokens");
  await tandem.api("DELETE", `/api/tokens/${tokens.find(({ person }) => person === "Ada").id}`);
  await closed;
  expect([await asAda("/"), await asBo("/")]).toMatchObject([{ status: 403 }, { status: 200 }]);
  await tandem.api("PATCH", "/api/people/Bo", { agents: [] });
  expect(await asBo("/")).toMatchObject({ status: 403 });
});

test.concurrent("a chat gets its link, which no stored message holds, until someone leaves or the chat is shut out", async () => {
  const { tandem } = rig;
  await tandem.define({ name: "mobile", ...WITH_NODE });
  const { bot, name, route, settled } = await rig.addBot({ agent: "mobile", allow: [OWNER.id, -100] });
  const group = bot.group(-100, OWNER);
  const links = () => group.texts().flatMap((text) => /https:\S+/.exec(text) ?? []);
  async function linkAfter(text) {
    const count = links().length;
    group.write(`@${bot.me.username} ${text}`);
    await poll(links).toHaveLength(count + 1);
    return enter(tandem, links().at(-1));
  }
  const first = await linkAfter(inBackground(serveMirror(3000)));
  expect(await first("/")).toMatchObject({ status: 200 });
  expect(JSON.stringify(await tandem.messages(name))).not.toContain(new URL(links()[0]).searchParams.get("key"));

  group.as(FRIEND).write({ left_chat_member: FRIEND });
  await settled();
  const second = await linkAfter("/preview");
  expect([await first("/"), await second("/")]).toMatchObject([{ status: 403 }, { status: 200 }]);
  // A large group sends no message about it.
  const chat = { id: -100, type: "supergroup" };
  bot.updates.push({ chat_member: { chat, from: OWNER, new_chat_member: { status: "kicked", user: FRIEND } } });
  await settled();
  const third = await linkAfter("/preview");
  expect([await second("/"), await third("/")]).toMatchObject([{ status: 403 }, { status: 200 }]);
  await tandem.api("DELETE", `${route}/access/-100`);
  expect(await third("/")).toMatchObject({ status: 403 });
});

test.concurrent("a group's link runs out, since the bot may not hear that someone has left", async () => {
  using telegram = await startTelegram();
  const env = { TANDEM_PREVIEW_URL: "https://*.previews.test" };
  await using tandem = await startTandem({ ...FAKE_CLOCK, env, agents: [{ name: "mobile", ...WITH_NODE }] });
  const { bot } = await addBot({ tandem, telegram }, { agent: "mobile", allow: [OWNER.id, -100] });
  const group = bot.group(-100, OWNER);
  group.write(`@${bot.me.username} ${inBackground(serveMirror(3000))}`);
  await arrival(group, /for an hour/);
  const get = await enter(tandem, /https:\S+/.exec(group.texts().find((text) => text.includes("for an hour")))[0]);
  const clock = clockOf(tandem);
  await clock.jump(50 * MINUTE);
  expect(await get("/")).toMatchObject({ status: 200 });
  await clock.jump(10 * MINUTE);
  expect(await get("/")).toMatchObject({ status: 403 });
});

test.concurrent("sandbox-runtime has previews too", async () => {
  await using tandem = await startTandem({
    env: { TANDEM_SANDBOX: "sandbox-runtime" },
    agents: [{ name: "builder", ...WITH_NODE }],
  });
  await tandem.ask("builder", inBackground(serveMirror(8000, "0.0.0.0")));
  const get = await enter(tandem, (await previewIn(tandem.api, "builder")).url);
  expect([await get("/"), await get("/", WEBSOCKET)]).toMatchObject([{ status: 200 }, { status: 101 }]);
});
