import { SocketModeClient } from "@slack/socket-mode";
import {
  type Logger,
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebAPIRequestError,
  WebClient,
  type WebClientOptions,
} from "@slack/web-api";
import { getGlobalDispatcher } from "undici";
import { CallFailed } from "../../core/ports/channel.ts";
import { deadline } from "../../network/deadline.ts";
import { hasProxy } from "../../network/proxy-settings.ts";
import { CHANNEL_PREFIX } from "../common/fields.ts";
import { bytesOf, checkSecret, TRANSFER_MS, unanswered } from "../common/network.ts";
import type { SlackConfig } from "./config.ts";
import type { SlackFile } from "./events.ts";

const CALL_MS = 30_000;
const MOST_REDIRECTS = 5;

/** Slack answers most failures with 200 and a word. Any other word is a refusal of what was sent. */
const STATUS_OF_ERRORS: [RegExp, number][] = [
  [/^(invalid_auth|not_authed|account_inactive|token_(revoked|expired)|not_allowed_token_type)$/, 401],
  [
    /^(missing_scope|not_in_channel|channel_not_found|is_archived|messages_tab_disabled|restricted_action|access_denied)/,
    403,
  ],
  [/^rate_?limited$/, 429],
  [/^(internal_error|fatal_error|service_unavailable|request_timeout|team_added_to_org)$/, 500],
];

/** The libraries would print to the console, and quote what was sent. */
const SILENT: Logger = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  setLevel() {},
  setName() {},
  getLevel: () => LogLevel.ERROR,
};

/** Throws what either library has thrown as a `CallFailed`. */
export function fail(error: unknown): never {
  if (error instanceof WebAPIRateLimitedError)
    throw new CallFailed(429, "too many requests", { retryAfterMs: error.retryAfter * 1000 });
  if (error instanceof WebAPIHTTPError) throw new CallFailed(error.statusCode, `HTTP ${error.statusCode}`);
  if (!(error instanceof WebAPIPlatformError))
    throw unanswered(error instanceof WebAPIRequestError ? error.original : error);
  const { error: word, needed }: { error: string; needed?: string } = error.data;
  if (!/^\w{1,80}$/.test(word)) throw new CallFailed(0, "its answer was not Slack's");
  const status = STATUS_OF_ERRORS.find(([pattern]) => pattern.test(word))?.[1] ?? 400;
  throw new CallFailed(status, needed ? `${word}: ${needed}` : word);
}

export type SlackApi = ReturnType<typeof connect>;

/** The one seam to Slack. The libraries neither retry nor reconnect, since Tandem does both from what it has stored. */
export function connect({ botToken, appToken, apiUrl = "https://slack.com/api" }: SlackConfig, stopping: AbortSignal) {
  const optionsWith = (signal?: AbortSignal): WebClientOptions => ({
    slackApiUrl: apiUrl,
    logger: SILENT,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    fetch: (url, init) => fetch(url, { ...init, signal: deadline(CALL_MS, stopping, signal) }),
  });
  const web = new WebClient(botToken, optionsWith());
  const directChannels = new Map<string, string>();

  const isSlacks = ({ origin, protocol, hostname }: URL) =>
    origin === new URL(apiUrl).origin || (protocol === "https:" && /(^|\.)slack(-gov)?\.com$/.test(hostname));

  /** `fetch` would drop the token at a redirect, and Slack needs it there too. It goes to Slack's own hosts alone. */
  async function fetchPrivate(url: URL, redirects = 0): Promise<Response> {
    if (!isSlacks(url) || redirects > MOST_REDIRECTS) throw new CallFailed(400, "it is not stored at Slack");
    const headers = { authorization: `Bearer ${botToken}` };
    const response = await fetch(url, { headers, redirect: "manual", signal: deadline(TRANSFER_MS, stopping) });
    const location = response.headers.get("location");
    if (!location) return response;
    await response.body?.cancel();
    return fetchPrivate(new URL(location, url), redirects + 1);
  }

  return {
    call: <Result>(act: (client: WebClient) => Promise<Result>) => act(web).catch(fail),

    openSocket: (signal: AbortSignal) =>
      new SocketModeClient({
        appToken,
        logger: SILENT,
        autoReconnectEnabled: false,
        // Its own dispatcher knows no proxy.
        dispatcher: hasProxy() ? getGlobalDispatcher() : undefined,
        clientOptions: optionsWith(signal),
      }),
    tryAppToken: () => new WebClient(appToken, optionsWith()).apps.connections.open().catch(fail),

    /** Slack's id for the conversation with a person or a group. */
    async channelOf(party: string): Promise<string> {
      if (party.startsWith(CHANNEL_PREFIX)) return party.slice(CHANNEL_PREFIX.length);
      const id = directChannels.get(party) ?? (await web.conversations.open({ users: party }).catch(fail)).channel?.id;
      if (!id) throw new CallFailed(0, "its answer named no conversation");
      directChannels.set(party, id);
      return id;
    },

    async download({ url_private_download: address, size }: SlackFile): Promise<Buffer> {
      const url = URL.parse(address ?? "");
      if (!url) throw new CallFailed(400, "Slack does not hand it to the bot");
      const response = await fetchPrivate(url).catch(fail);
      const bytes = await bytesOf(response);
      if (response.headers.get("content-type")?.startsWith("text/html") && bytes.length !== size)
        throw new CallFailed(400, "Slack sent a sign-in page in its place. The app needs the scope files:read");
      return bytes;
    },

    /** Gives the id of the file, which shows nowhere until its upload is completed. */
    async upload(filename: string, bytes: Uint8Array): Promise<string> {
      const { upload_url = "", file_id = "" } = await web.files
        .getUploadURLExternal({ filename, length: bytes.length })
        .catch(fail);
      const body = bytes as Uint8Array<ArrayBuffer>;
      await bytesOf(fetch(upload_url, { method: "POST", body, signal: deadline(TRANSFER_MS, stopping) }));
      return file_id;
    },
  };
}

export async function checkTokens(config: SlackConfig): Promise<void> {
  await checkSecret(
    (signal) => connect(config, signal).call((slack) => slack.auth.test()),
    `Slack does not accept "config.botToken". Copy it again from Install App in the app's settings.`,
  );
  await checkSecret(
    (signal) => connect(config, signal).tryAppToken().catch(asBadToken),
    `Slack does not accept "config.appToken". Generate one with the scope connections:write, and switch on Socket Mode.`,
  );
}

/** An app-level token does one thing, so any refusal is of the token. */
export function asBadToken(error: unknown): never {
  throw error instanceof CallFailed && [400, 403].includes(error.status) ? new CallFailed(401, error.message) : error;
}
