import { createHmac, randomBytes } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { webhook } from "../../src/transports/index.ts";
import { startChannel } from "../support/channel-rig.ts";
import { slowTest } from "../support/slow-test.ts";

const SECRET = `whsec_${randomBytes(24).toString("base64")}`;
const hexOf = (body, secret = SECRET) => createHmac("sha256", secret).update(body).digest("hex");

/** The headers with which each kind of sender delivers a body. */
const SENDERS = {
  GitHub: (body, id, secret) => ({ "x-hub-signature-256": `sha256=${hexOf(body, secret)}`, "x-github-delivery": id }),
  Gitea: (body, id, secret) => ({ "x-gitea-signature": hexOf(body, secret), "x-gitea-delivery": id }),
  "Standard Webhooks": (body, id, secret = SECRET, at = new Date()) => ({
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(at / 1000)),
    "webhook-signature": `v1,AAAA ${new Webhook(secret).sign(id, at, body)}`,
  }),
  "a bearer": (_, id, secret = SECRET) => ({ authorization: `Bearer ${secret}`, "idempotency-key": id }),
};

async function start(config = {}) {
  const rig = await startChannel({ transport: webhook, config: { secret: SECRET, ...config } });
  const deliver = async (body, headers = SENDERS["a bearer"](body, "")) =>
    (await rig.hook({ method: "POST", body, headers })).status;
  return Object.assign(rig, { deliver });
}

describe.concurrent("a webhook", () => {
  test("takes each kind of sender's delivery once, and nothing with another secret or none", async () => {
    await using rig = await start();
    for (const [name, sign] of Object.entries(SENDERS)) {
      const body = JSON.stringify({ from: name, text: "ü" });
      const tries = [sign(body, name, `whsec_${"A".repeat(32)}`), {}, sign(body, name), sign(body, name)];
      expect(await Array.fromAsync(tries, (headers) => rig.deliver(body, headers)), name).toEqual([401, 401, 202, 202]);
    }
    const body = JSON.stringify({ from: "Gitea", text: "ü" });
    expect(await rig.deliver(body, SENDERS.Gitea(body, "a replay's new id"))).toBe(202);
    expect(await rig.deliver(`${body} `, SENDERS.Gitea(body, "changed"))).toBe(401);
    expect(
      await rig.deliver("{}", SENDERS["Standard Webhooks"]("{}", "old", SECRET, new Date(Date.now() - 600_000))),
    ).toBe(401);
    await rig.settled();
    expect(rig.texts()).toEqual(
      Object.keys(SENDERS).map((name) => expect.stringContaining(`{"from":"${name}","text":"ü"}`)),
    );
  });

  test("takes only its events, also from a form, and lists those that it has left", async () => {
    await using rig = await start({ events: "push, issues.opened" });
    const fromForge = (event, fields) => {
      const body = new URLSearchParams({ payload: JSON.stringify(fields) }).toString();
      return rig.deliver(body, {
        ...(event === "push" ? SENDERS.Gitea(JSON.stringify(fields), event) : SENDERS.GitHub(body, event)),
        "x-github-event": event,
        "content-type": "application/x-www-form-urlencoded",
      });
    };
    const events = [
      ["ping", {}],
      ["push", { ref: "a b" }],
      ["pusher", {}],
      ["issues", { action: "closed" }],
      ["issues", { action: "opened" }],
    ];
    expect(await Array.fromAsync(events, (one) => fromForge(...one))).toEqual([200, 202, 200, 200, 202]);
    await rig.settled();
    expect(rig.texts()).toEqual([
      expect.stringContaining('Event: push\n\n{"ref":"a b"}'),
      expect.stringContaining("Event: issues.opened"),
    ]);
    const left = (await rig.deliveries()).filter(({ outcome }) => outcome === "refused");
    expect(left.map(({ summary }) => summary).sort()).toEqual([
      "The event issues.closed",
      "The event ping",
      "The event pusher",
    ]);
  });

  slowTest("reads a body in the charset that it names, and says when one names no event", async () => {
    await using rig = await start({ events: "push" });
    const json = '{"type":"push","text":"Grüße"}';
    for (const [body, charset] of [
      [`\uFEFF${json}`, "utf-8"],
      [json, "iso-8859-1"],
      [Buffer.from(json, "latin1"), "ISO-8859-1"],
      [Buffer.from(`\uFEFF${json}`, "utf16le"), "utf-16"],
      [Buffer.from(json, "latin1"), "no-such-charset"],
      ["The backup has failed.", "utf-8"],
    ])
      await rig.deliver(body, { authorization: `Bearer ${SECRET}`, "content-type": `text/plain; charset=${charset}` });
    await rig.settled();
    expect(rig.texts()).toEqual([
      ...Array(4).fill(expect.stringContaining(`Event: push\n\n${json}`)),
      expect.stringContaining("body.bin"),
    ]);
    expect(await rig.deliveries()).toContainEqual(
      expect.objectContaining({ reason: expect.stringContaining("names no event") }),
    );
  });

  test("refuses what is too large or too frequent, and hands over bytes that are no text as a file", async () => {
    await using rig = await start();
    expect(await rig.deliver("x".repeat(2 ** 20 + 1))).toBe(413);
    const statuses = await Array.fromAsync({ length: 61 }, (_, at) => rig.deliver(Buffer.from([0xff, at])));
    expect(statuses).toEqual([...Array(60).fill(202), 429]);
    await rig.settled();
    expect([...rig.accepted.values()][5].files).toMatchObject([{ name: "body.bin", bytes: Buffer.from([0xff, 5]) }]);
    const reasons = (await rig.deliveries()).flatMap(({ reason }) => reason ?? []);
    expect(reasons).toEqual([expect.stringContaining("60 deliveries a minute"), expect.stringContaining("over 1 MB")]);
  });
});
