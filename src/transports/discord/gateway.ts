import { addAbortListener } from "node:events";
import { PassThrough } from "node:stream";
import {
  DefaultWebSocketManagerOptions,
  type IIdentifyThrottler,
  type SessionInfo,
  WebSocketShard,
  type WebSocketShardDestroyOptions,
  WebSocketShardDestroyRecovery,
  WebSocketShardEvents,
} from "@discordjs/ws";
import type { APIGatewayBotInfo, GatewayDispatchPayload } from "discord-api-types/v10";
import type { WebSocket } from "ws";
import { relayWebSocket } from "../../network/websocket-relay.ts";
import { unanswered } from "../common/network.ts";

interface GatewayOptions {
  token: string;
  intents: number;
  gatewayInformation: APIGatewayBotInfo;
  /** The session to resume, if there is one. */
  session?: SessionInfo;
  throttler: IIdentifyThrottler;
  signal: AbortSignal;
}

/**
 * One connection to the gateway. The library would reconnect for ever, twice a second, and resume from what it has
 * seen and not from what is stored. So wherever it would do that, the connection ends instead.
 */
export async function connectGateway({
  session: stored,
  gatewayInformation,
  throttler,
  signal,
  ...options
}: GatewayOptions) {
  const address = stored?.resumeURL ?? gatewayInformation.url;
  const relay = await relayWebSocket(address, signal).catch((error) => Promise.reject(unanswered(error)));
  const events = new PassThrough({ objectMode: true });
  const connected = Promise.withResolvers<boolean>();
  const ending = { code: 0, isSessionOver: false };
  let session = stored && { ...stored, resumeURL: relay.url };

  class Connection extends WebSocketShard {
    override async destroy({ code = 0, recover }: WebSocketShardDestroyOptions = {}): Promise<void> {
      if (!events.writable) return;
      Object.assign(ending, { code, isSessionOver: recover === WebSocketShardDestroyRecovery.Reconnect });
      events.end();
      connected.resolve(false);
      // A proper close would end the session, and a socket that is still opening would stay behind.
      const socket: WebSocket | null = Reflect.get(this, "connection");
      socket?.on("error", () => {}).terminate();
      await super.destroy();
    }
  }

  const shard = new Connection(
    {
      options: {
        ...DefaultWebSocketManagerOptions,
        ...options,
        shardCount: 1,
        gatewayInformation: { ...gatewayInformation, url: relay.url },
      },
      retrieveSessionInfo: () => session ?? null,
      updateSessionInfo(_, latest) {
        session = latest ?? session;
      },
      waitForIdentify: (id, closed) => throttler.waitForIdentify(id, closed),
    },
    0,
  );
  shard.on(WebSocketShardEvents.Dispatch, (event) => events.writable && events.write(event));
  // Each error is followed by a close, whose code says as much.
  shard.on(WebSocketShardEvents.Error, () => {});
  shard.connect().then(
    () => connected.resolve(true),
    () => {},
  );
  const aborting = addAbortListener(signal, () => shard.destroy());

  return {
    /** False if it ended before a session had begun or resumed. */
    connected: connected.promise,
    /** They wait here until they are read, and end with the connection. */
    events: events as AsyncIterable<GatewayDispatchPayload>,
    /** Once the events have ended: the code that it was closed with, and whether the session cannot be resumed. */
    ending,
    /** What resumes the session just after an event. */
    sessionAt: (sequence: number) =>
      session && { ...session, sequence, resumeURL: session.resumeURL === relay.url ? address : session.resumeURL },
    async [Symbol.asyncDispose]() {
      aborting[Symbol.dispose]();
      await shard.destroy();
      relay[Symbol.dispose]();
    },
  };
}
