import type { Command } from "commander";
import { z } from "zod";
import { parse } from "../../core/parse.ts";
import type { AttachedSession } from "../../core/ports/attached.ts";
import { givenIn, secret, webUrl } from "../../daemon/config.ts";
import { findDaemon } from "../../daemon/daemon-file.ts";
import type { SessionsOverview } from "../../http/api/shapes.ts";
import { type Client, localClient, path, remoteClient } from "../client.ts";
import { print, printList, remark, shownTime } from "../console.ts";
import type { Context } from "../context.ts";

const BridgeEnvironment = z.object({
  PARACHUTE_AGENT_URL: webUrl.optional(),
  PARACHUTE_AGENT_TOKEN: secret.optional(),
  PARACHUTE_CHANNEL_NAME: z.string().default("telegram"),
});

export function addSessionCommands(program: Command, context: Context): void {
  const session = program
    .command("session")
    .description("connect Claude Code sessions of your own, and see what waits");
  const overview = (channel: string) =>
    context.client.call<SessionsOverview>("GET", path`/api/channels/${channel}/sessions`);

  session
    .command("connect")
    .description("print the line that adds a channel to Claude Code")
    .argument("<channel>")
    .action(async (channel: string) => {
      const { connect, signIn, attached } = await overview(channel);
      print(connect);
      remark(`Run that, then \`${signIn.join("`, then `")}\`.`);
      if (!attached) remark(`Tandem answers ${channel} itself. For a session to, set "backend" to attached.`);
    });

  session
    .command("list")
    .description("list the sessions that are connected")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      const { sessions } = await context.client.call<{ sessions: AttachedSession[] }>("GET", "/api/sessions");
      printList(sessions, options, {
        CHANNEL: (listed) => listed.channel,
        CLIENT: (listed) => listed.client,
        VIA: (listed) => listed.via,
        MAY: (listed) => (listed.answers ? "answer" : "watch"),
        SINCE: (listed) => shownTime(listed.connectedAt),
      });
    });

  session
    .command("queue")
    .description("list a channel's messages that wait for a session, or are with one")
    .argument("<channel>")
    .option("--json")
    .action(async (channel: string, options: { json?: boolean }) => {
      const { queue, pending } = await overview(channel);
      printList(queue, options, {
        ID: (listed) => listed.id,
        STATUS: (listed) => listed.status,
        FROM: (listed) => listed.sender,
        "CLAIMED UNTIL": (listed) => shownTime(listed.lapsesAt),
        TEXT: (listed) => listed.preview,
      });
      const unlisted = pending - queue.filter(({ status }) => status === "pending").length;
      if (unlisted > 0) remark(`${unlisted} more wait behind these.`);
    });

  session
    .command("release")
    .description("take a claimed message from its session, and put it back")
    .argument("<channel>")
    .argument("<id>")
    .action(async (channel: string, id: string) => {
      await context.client.call("POST", "/api/release", { channel, id });
      print("It waits for a session again.");
    });

  program
    .command("bridge")
    .description("serve a channel to Claude Code over stdio, as an MCP server")
    .argument("[channel]", "default: PARACHUTE_CHANNEL_NAME, or telegram")
    .action(async (channel: string | undefined) => {
      const env = parse(BridgeEnvironment, givenIn(process.env), "The environment", "invalid_config");
      const { runBridge } = await import("../bridge/bridge.ts");
      await runBridge(bridgeClient(context, env), channel ?? env.PARACHUTE_CHANNEL_NAME);
      process.exit(0);
    });
}

/** What the bridge's own variables leave open comes from this machine's daemon. Its token goes to no other address. */
function bridgeClient(context: Context, env: z.infer<typeof BridgeEnvironment>): Client {
  const { PARACHUTE_AGENT_TOKEN: token } = env;
  const url = env.PARACHUTE_AGENT_URL?.replace(/\/+$/, "") ?? (token && context.remoteUrl);
  if (!url) return token ? localClient(context.config, token) : context.client;
  if (token) return remoteClient(url, token);
  const { config } = context;
  return remoteClient(url, () => {
    const local = findDaemon(config);
    return local?.url === new URL(url).origin ? local.token : "";
  });
}
