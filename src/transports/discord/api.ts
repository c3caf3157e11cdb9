import {
  DiscordAPIError,
  HTTPError,
  type InternalRequest,
  RateLimitError,
  REST,
  type RESTOptions,
  RequestMethod,
} from "@discordjs/rest";
import { type APIChannel, type APIDMChannel, type RESTJSONErrorCodes, Routes } from "discord-api-types/v10";
import { CallFailed } from "../../core/ports/channel.ts";
import { oneLine } from "../../core/text.ts";
import { deadline } from "../../network/deadline.ts";
import { CHANNEL_PREFIX } from "../common/fields.ts";
import { checkSecret, TRANSFER_MS, unanswered } from "../common/network.ts";
import type { DiscordConfig } from "./config.ts";

const CALL_MS = 30_000;
/** Up to this, a call waits for its bucket in place, since Discord's buckets for reactions and edits are small. */
const SHORT_WAIT_MS = 2000;

/** A refusal of Discord's, with its own number for the cause. */
class Refusal extends CallFailed {
  readonly code: number;

  constructor({ status, code, rawError }: DiscordAPIError) {
    const words = "message" in rawError ? oneLine(rawError.message, 200) : `HTTP ${status}`;
    // What is gone stays gone, so a call about it is not worth making again.
    super(status === 404 && code ? 400 : status, words);
    this.code = Number(code);
  }
}

export const isRefusal = (error: unknown, ...codes: RESTJSONErrorCodes[]) =>
  error instanceof Refusal && codes.includes(error.code);

function fail(error: unknown): never {
  if (error instanceof RateLimitError)
    throw new CallFailed(429, "too many requests", { retryAfterMs: error.retryAfter });
  if (error instanceof DiscordAPIError) throw new Refusal(error);
  throw error instanceof HTTPError ? new CallFailed(error.status, `HTTP ${error.status}`) : unanswered(error);
}

export type DiscordApi = ReturnType<typeof connect>;
type Request = Omit<InternalRequest, "fullRoute" | "method">;

/** The one seam to Discord's REST API. The library does not retry, since Tandem does so from what it has stored. */
export function connect({ token, apiUrl = "https://discord.com/api" }: DiscordConfig, stopping: AbortSignal) {
  const makeRequest = (url: string, init: RequestInit) =>
    fetch(url, {
      ...init,
      signal: deadline(init.body instanceof FormData ? TRANSFER_MS : CALL_MS, init.signal, stopping),
    });
  const rest = new REST({
    api: apiUrl,
    retries: 0,
    timeout: TRANSFER_MS,
    rejectOnRateLimit: ({ retryAfter }) => retryAfter > SHORT_WAIT_MS,
    makeRequest: makeRequest as RESTOptions["makeRequest"],
  });
  const channels = new Map<string, APIChannel>();
  const directChannels = new Map<string, string>();

  const call =
    (method: RequestMethod) =>
    <Result>(fullRoute: InternalRequest["fullRoute"], request: Request = {}) =>
      // The library forgets its token after a 401.
      rest
        .setToken(token)
        .request({ ...request, fullRoute, method })
        .catch(fail) as Promise<Result>;
  const [get, post] = [call(RequestMethod.Get), call(RequestMethod.Post)];

  return {
    ...{
      get,
      post,
      patch: call(RequestMethod.Patch),
      put: call(RequestMethod.Put),
      delete: call(RequestMethod.Delete),
    },

    /** A channel or a thread, as it was when it was first asked about. */
    async channel(id: string): Promise<APIChannel> {
      const channel = channels.get(id) ?? (await get<APIChannel>(Routes.channel(id)));
      channels.set(id, channel);
      return channel;
    },

    /** Discord's id for the channel with a person or a group. */
    async channelOf(party: string): Promise<string> {
      if (party.startsWith(CHANNEL_PREFIX)) return party.slice(CHANNEL_PREFIX.length);
      const id =
        directChannels.get(party) ??
        (await post<APIDMChannel>(Routes.userChannels(), { body: { recipient_id: party } })).id;
      directChannels.set(party, id);
      return id;
    },
  };
}

export const checkToken = (config: DiscordConfig) =>
  checkSecret(
    (signal) => connect(config, signal).get(Routes.user()),
    `Discord does not accept "config.token". Press Reset Token under Bot in the developer portal, and copy the new one.`,
  );
