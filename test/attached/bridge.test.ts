import { existsSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterAll, beforeAll, expect, test } from "vitest";
import { REPO } from "../support/checkout.ts";
import { ownClaude } from "../support/own-claude.ts";
import { startProxy } from "../support/proxy.ts";
import { answerOnce, sdkSession } from "../support/session.ts";
import { startTandem } from "../support/tandem.ts";

const BRIDGE = [join(REPO, "bin/tandem.js"), "bridge"];

let tandem: Awaited<ReturnType<typeof startTandem>>;
beforeAll(async () => {
  tandem = await startTandem({ agents: ["desk", "far"].map((name) => ({ name, backend: "attached" })) });
});
afterAll(() => tandem[Symbol.asyncDispose]());

const sessions = async () => (await tandem.api("GET", "/api/sessions")).sessions;

test("the real CLI waits for a message through the bridge and replies, with two restarts in the middle", async () => {
  const claude = ownClaude(tandem);
  const variables = ["HOME", "NODE_COMPILE_CACHE"].flatMap((name) => ["-e", `${name}=${tandem.env[name]}`]);
  await claude.run(["mcp", "add", "agent", ...variables, "--", process.execPath, ...BRIDGE, "desk"]);
  const [asked, claimed] = [Promise.withResolvers(), Promise.withResolvers()];
  const ended = answerOnce(tandem, claude, {
    onWait: asked.resolve,
    async onClaim() {
      await tandem.stop("SIGKILL");
      claimed.resolve();
    },
  });
  await asked.promise;
  await expect
    .poll(sessions)
    .toMatchObject([{ channel: "desk", via: "bridge", client: expect.stringMatching(/^claude-code/) }]);
  await tandem.restart();
  const id = await tandem.send("desk", "Are you there?");
  await claimed.promise;
  await tandem.start();
  expect(await ended).toMatchObject({ code: 0 });
  expect((await tandem.timeline(id)).replies).toMatchObject([{ text: "You said: Are you there?" }]);
});

test("a bridge catches up after an outage, relays a prompt, and keeps paths to itself", async () => {
  using proxy = await startProxy(() => tandem.url, "/agent");
  const env = {
    ...{ HOME: join(tandem.home, "elsewhere"), TMPDIR: tandem.home, NODE_COMPILE_CACHE: tandem.env.NODE_COMPILE_CACHE },
    ...{ PARACHUTE_AGENT_URL: ` ${proxy.url}/`, PARACHUTE_CHANNEL_NAME: "far" },
    PARACHUTE_AGENT_TOKEN: await tandem.mint("agent:read agent:write", { channel: "far" }),
  };
  const transport = new StdioClientTransport({ command: process.execPath, args: BRIDGE, env, stderr: "pipe" });
  let said = "";
  transport.stderr.on("data", (chunk) => {
    said += chunk;
  });
  proxy.isDown = true;
  await using session = await sdkSession(transport, { versionNegotiation: { mode: "auto" } });
  expect(session.client.getNegotiatedProtocolVersion()).toBe("2025-11-25");
  await expect.poll(() => said).toContain(`does not answer at ${proxy.url}`);
  proxy.isDown = false;
  const id = await tandem.send("far", { text: "one", files: [{ name: "../../x y.txt", base64: btoa("inside") }] });
  await expect.poll(() => session.pushes).toHaveLength(1);
  await session.ask("abcde");
  await expect.poll(() => tandem.notices("far")).toHaveLength(1);

  proxy.cut();
  await tandem.send("far", "two");
  await tandem.ask("far", "/allow");
  proxy.isDown = false;
  await expect.poll(() => session.verdicts).toEqual([{ request_id: "abcde", behavior: "allow" }]);
  expect(session.pushes.map(({ content }) => content)).toEqual(["one", "two"]);

  const { path } = await session.call("download_attachment", { file_id: session.pushes[0].meta.attachment_file_id });
  expect([path, readFileSync(path, "utf8")]).toEqual([
    expect.stringMatching(/\/tandem-bridge-\w+\/file-\w+\/\.\._\.\._x y\.txt$/),
    "inside",
  ]);
  const huge = join(tandem.home, "huge");
  writeFileSync(huge, "");
  truncateSync(huge, 36 * 2 ** 20);
  const refusals = [huge, tandem.home, `${huge}.missing`].map((file) => session.refusal("reply", { files: [file] }));
  expect((await Promise.all(refusals)).map(({ code }) => code)).toEqual(["too_large", "invalid_request", "not_found"]);
  await session.call("reply", { text: "back", files: [path], inReplyTo: id });
  const [file] = (await tandem.timeline(id)).replies[0].files;
  expect(await tandem.api("GET", `/api/files/${file.id}`)).toBe("inside");

  proxy.losesAnswerTo = /reply/;
  const replying = session.call("reply", { text: "sent twice" });
  await expect.poll(() => tandem.replies("far")).toHaveLength(2);
  proxy.losesAnswerTo = undefined;
  expect((await replying).note).toMatch(/already stored/);
  expect(await tandem.replies("far")).toEqual(["back", "sent twice"]);

  await session.call("next-message");
  const [{ stdout: listed }, { stdout: queue }, { stdout: line }] = await Promise.all(
    [["list"], ["queue", "far", "--json"], ["connect", "far"]].map((words) => tandem.cli(["session", ...words])),
  );
  expect(listed).toMatch(/^far +test-client 1 +bridge +answer/m);
  expect(line).toBe(`claude mcp add --transport http agent ${tandem.url}/agent/mcp/far\n`);
  expect(JSON.parse(queue)).toMatchObject([{ preview: "two", status: "in-flight" }]);
  await tandem.cli(["session", "release", "far", JSON.parse(queue)[0].id]);
  await expect.poll(() => session.pushes).toHaveLength(3);

  await session.client.close();
  await expect.poll(() => existsSync(path)).toBe(false);
  expect(said).not.toContain(env.PARACHUTE_AGENT_TOKEN);
});
