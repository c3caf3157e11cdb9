import { type SessionInfo, SimpleIdentifyThrottler } from "@discordjs/ws";
import {
  type APIApplication,
  type APIGatewayBotInfo,
  type APIMessage,
  type APIThreadChannel,
  type APIUser,
  ApplicationFlags,
  ChannelType,
  GatewayCloseCodes,
  GatewayDispatchEvents,
  type GatewayDispatchPayload,
  GatewayIntentBits,
  InteractionResponseType,
  InteractionType,
  MessageType,
  RESTJSONErrorCodes,
  Routes,
} from "discord-api-types/v10";
import { CallFailed, type Channel, type ChannelHost } from "../../core/ports/channel.ts";
import { type Arrival, catchUp, type History, type ReadHistory } from "../common/catch-up.ts";
import { CHANNEL_PREFIX } from "../common/fields.ts";
import { type DiscordApi, isRefusal } from "./api.ts";
import { connectGateway } from "./gateway.ts";
import type { Item, Me } from "./reading.ts";

const PAGE = 100;
/** Discord resets the token of a bot that begins 1,000 sessions in a day, so these are left unused. */
const SPARE_SESSIONS = 50;
const DISCORD_EPOCH = 1_420_070_400_000;
const THREADS = [ChannelType.PublicThread, ChannelType.PrivateThread, ChannelType.AnnouncementThread];
const FORUMS = [ChannelType.GuildForum, ChannelType.GuildMedia];

/** After these, Discord asks not to be connected to again. */
const isFinal = (code: number) => code === GatewayCloseCodes.AuthenticationFailed || (code >= 4010 && code <= 4014);
export const CLOSED_FOR_GOOD = "the gateway has closed for good, with the code";

export async function askWhoIAm(api: DiscordApi): Promise<Me> {
  const { id, username } = await api.get<APIUser>(Routes.user());
  const { id: application, flags } = await api.get<APIApplication>(Routes.currentApplication());
  const readsAll =
    (flags & (ApplicationFlags.GatewayMessageContent | ApplicationFlags.GatewayMessageContentLimited)) !== 0;
  return { id, name: username, application, readsAll };
}

/** Follows the gateway, and stores each event with the place from which to resume. */
export function createListener(api: DiscordApi, host: ChannelHost, token: string) {
  const throttler = new SimpleIdentifyThrottler(1);
  let finalFailure: CallFailed | undefined;

  /** Direct messages are one chat. In a server, each thread is one, and a message outside a thread begins its own. */
  async function chatOf(channelId: string, user: string, messageId: string): Promise<string | undefined> {
    const channel = await api.channel(channelId).catch((error) => {
      if (!isRefusal(error, RESTJSONErrorCodes.UnknownChannel, RESTJSONErrorCodes.MissingAccess)) throw error;
    });
    if (!channel) return undefined;
    if (channel.type === ChannelType.DM) return user;
    const parent = THREADS.includes(channel.type) && (channel as APIThreadChannel).parent_id;
    return CHANNEL_PREFIX + (parent ? `${parent}:${channelId}` : `${channelId}:${messageId}`);
  }

  /** Nothing for what no person has written. Other bots would answer ours for ever. */
  async function arrivalOf(message: APIMessage): Promise<Required<Arrival<Item>> | undefined> {
    const { id, author, channel_id, webhook_id, type } = message;
    if (author.bot || webhook_id || ![MessageType.Default, MessageType.Reply].includes(type)) return undefined;
    const chat = await chatOf(channel_id, author.id, id);
    return chat === undefined ? undefined : { chat, item: { chat, message }, position: BigInt(id) };
  }

  async function arrivalIn({ t: kind, d: data }: GatewayDispatchPayload): Promise<Arrival<Item> | undefined> {
    if (kind === GatewayDispatchEvents.MessageCreate) return arrivalOf(data);
    if (kind !== GatewayDispatchEvents.InteractionCreate || data.type !== InteractionType.MessageComponent)
      return undefined;
    const { id, token, message, user = data.member?.user } = data;
    // Where the bot may not open a thread, it has replied to the chat's first message.
    const chat =
      user && (await chatOf(message.channel_id, user.id, message.message_reference?.message_id ?? message.id));
    return user && chat ? { chat, item: { chat, press: { id, token, user, value: data.data.custom_id } } } : undefined;
  }

  async function messagesIn(channel: string, after: bigint, read: ReadHistory): Promise<APIMessage[]> {
    const query = new URLSearchParams({ after: String(after), limit: String(PAGE) });
    const page = (await read(() => api.get<APIMessage[]>(Routes.channelMessages(channel), { query }))) ?? [];
    const [newest] = page;
    return newest && page.length === PAGE ? [...page, ...(await messagesIn(channel, BigInt(newest.id), read))] : page;
  }

  /** The channel of a person or a group, and those of its threads that have something new. */
  async function channelsOf(party: string, after: bigint, read: ReadHistory): Promise<string[]> {
    const channel = await read(async () => api.channel(await api.channelOf(party)));
    const guild = channel && "guild_id" in channel && channel.guild_id;
    if (!channel || !guild) return channel ? [channel.id] : [];
    const lists = await Array.fromAsync(
      [Routes.guildActiveThreads(guild), Routes.channelThreads(channel.id, "public")],
      (route) => read(() => api.get<{ threads: APIThreadChannel[] }>(route)),
    );
    const threads = lists
      .flatMap((list) => list?.threads ?? [])
      .filter(({ parent_id, last_message_id }) => parent_id === channel.id && BigInt(last_message_id ?? 0) > after);
    return [...(FORUMS.includes(channel.type) ? [] : [channel]), ...threads].map(({ id }) => id);
  }

  const history: History<Item> = {
    positionAt: (time) => BigInt(time.getTime() - DISCORD_EPOCH) << 22n,
    async missedIn(party, after, read) {
      const messages = await Array.fromAsync(await channelsOf(party, after, read), (id) => messagesIn(id, after, read));
      return (await Array.fromAsync(messages.flat(), arrivalOf)).filter((arrival) => arrival !== undefined);
    },
  };

  return {
    async start(inbox) {
      const [before, me] = [await host.state.get<Me>("me"), await askWhoIAm(api)];
      // A session keeps the intents that it began with.
      await inbox.keep([], before?.readsAll === me.readsAll ? { me } : { me, session: undefined });
      finalFailure = undefined;
    },

    async listen(inbox, signal) {
      if (finalFailure) throw finalFailure;
      const gatewayInformation = await api.get<APIGatewayBotInfo>(Routes.gatewayBot());
      const [session, me] = [await host.state.get<SessionInfo>("session"), await host.state.get<Me>("me")];
      const { remaining, reset_after: retryAfterMs } = gatewayInformation.session_start_limit;
      if (!session && remaining <= SPARE_SESSIONS) throw new CallFailed(429, "too many sessions", { retryAfterMs });
      const intents =
        GatewayIntentBits.GuildMessages |
        GatewayIntentBits.DirectMessages |
        (me?.readsAll ? GatewayIntentBits.MessageContent : 0);
      signal.throwIfAborted();

      await using gateway = await connectGateway({ token, intents, gatewayInformation, session, throttler, signal });
      const hasConnected = await gateway.connected;
      if (hasConnected) {
        // Also after a resume, since the catch-up that began this session may not have ended.
        const { keepLive } = await catchUp(history, inbox, host, signal);
        for await (const event of gateway.events) {
          const [arrival, state] = [await arrivalIn(event), { session: gateway.sessionAt(event.s) }];
          if (arrival) await keepLive(arrival, state);
          else if (event.t === GatewayDispatchEvents.Ready) await inbox.keep([], state);
          if (arrival && "press" in arrival.item) acknowledge(api, arrival.item.press);
        }
      }

      const { code, isSessionOver } = gateway.ending;
      if (isSessionOver || isFinal(code)) await host.state.set({ session: undefined });
      if (isFinal(code))
        finalFailure = new CallFailed(
          code === GatewayCloseCodes.AuthenticationFailed ? 401 : 400,
          `${CLOSED_FOR_GOOD} ${code}`,
        );
      if (finalFailure) throw finalFailure;
      // A session that has run out is no fault. The next call begins a new one.
      if (!hasConnected && !(session && isSessionOver)) throw new CallFailed(0, "the gateway has closed");
    },
  } satisfies Partial<Channel<Item>>;
}

/** Discord waits three seconds for this. After that it only shows the person a warning, and the press still counts. */
function acknowledge(api: DiscordApi, { id, token }: { id: string; token: string }): void {
  const body = { type: InteractionResponseType.DeferredMessageUpdate };
  api.post(Routes.interactionCallback(id, token), { body, auth: false }).catch(() => {});
}
