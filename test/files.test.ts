import { createCipheriv } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { expect, test } from "vitest";
import { scratchFolder } from "./support/scratch.ts";
import { startTandem } from "./support/tandem.ts";

const imagesIn = (call) =>
  call.body.messages.flatMap(({ content }) => content).filter((block) => block.type === "image");

test("an attachment can be read inside, not changed, and is on the message's note", async () => {
  await using tandem = await startTandem();
  const files = [{ name: "../../notes ü.txt", base64: btoa("from outside") }];
  const reply = await tandem.ask("assistant", { files, text: "RUN cat /tandem/inbox/*; touch /tandem/inbox/new" });
  expect(reply).toMatch(/from outside.*Read-only file system/s);
  expect(tandem.model.calls[0].texts[0]).toMatch(
    /^Attached file: \/tandem\/inbox\/[^/]+notes_ü\.txt \(text\/plain, 12 bytes\)$/,
  );

  await tandem.idle();
  const [note] = await tandem.notes("tag=agent/message/inbound");
  const [attachment] = await tandem.api("GET", `/vault/default/api/notes/${note.id}/attachments`);
  expect(await tandem.api("GET", `/vault/default/api/storage/${attachment.path}`)).toBe("from outside");
});

test("a 5.8 MB image is shrunk before it enters the session, and a broken one stays a file", async () => {
  await using tandem = await startTandem();
  const raw = { width: 2400, height: 810, channels: 3 };
  const noise = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(2400 * 810 * 3));
  const png = await sharp(noise, { raw }).png().toBuffer();
  expect(png.length).toBeGreaterThan(5.8e6);

  const files = [
    { name: "big.png", base64: png.toString("base64") },
    { name: "broken.png", base64: btoa("no image") },
  ];
  expect(await tandem.ask("assistant", { text: "look", files })).toBe("echo: look");
  expect(await tandem.ask("assistant", "never mind, what is 2+2?")).toBe("echo: never mind, what is 2+2?");
  const [image, ...others] = imagesIn(tandem.model.calls.at(-1));
  expect(others).toEqual([]);
  expect(image.source.data.length).toBeLessThan(2e6);
  expect(await sharp(Buffer.from(image.source.data, "base64")).metadata()).toMatchObject({ width: 1568 });
});

test("an agent can send a file that it can read, and no other", async () => {
  using outside = scratchFolder();
  const secret = join(outside.path, "secret");
  writeFileSync(secret, "CANARY");
  await using tandem = await startTandem();
  await tandem.ask(
    "assistant",
    `RUN echo '<script>' > /tmp/page.html; ln -s ${secret} link; ln -s ${tandem.dataDir}/secret.key key`,
  );

  for (const path of [secret, "link", "key", "/dev/zero"])
    expect(await tandem.tool("assistant", "send-file", { path })).toMatch(/^error/);
  expect(await tandem.tool("assistant", "send-file", { path: "/tmp/page.html", caption: "Here" })).toBe(
    "result: Sent.",
  );

  const sent = (await tandem.messages("assistant")).filter(({ files }) => files);
  expect(sent).toMatchObject([{ text: "Here", files: [{ name: "page.html", mimeType: "text/html", size: 9 }] }]);
  const response = await fetch(`${tandem.url}/api/files/${sent[0].files[0].id}`, {
    headers: { authorization: `Bearer ${tandem.token}` },
  });
  expect(response.headers.get("content-disposition")).toMatch(/^attachment/);
  expect(await response.text()).toBe("<script>\n");
});
