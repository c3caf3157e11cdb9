import { addAbortListener } from "node:events";
import { ImapFlow } from "imapflow";
import { createTransport } from "nodemailer";
import { TandemError } from "../../core/errors.ts";
import { LOOPBACK_NAMES } from "../../core/loopback.ts";
import { CallFailed } from "../../core/ports/channel.ts";
import { oneLine } from "../../core/text.ts";
import { hostOf, proxyFor } from "../../network/proxy-settings.ts";
import { unanswered } from "../common/network.ts";
import type { MailConfig } from "./config.ts";
import { tlsFaultIn } from "./tls-faults.ts";

const PORTS: Record<string, number> = { "imaps:": 993, "imap:": 143, "smtps:": 465, "smtp:": 587 };
const CONNECT_MS = 15_000;
/** A router forgets a connection that has been silent for long. */
const IDLE_MS = 4 * 60_000;
const MOST_FOLDERS_NAMED = 30;
export const NO_FOLDER = "there is no such folder";

/**
 * A password travels in the clear to this machine alone. A server there may still insist on STARTTLS, and any
 * certificate will do for that, since the same server would be used without one.
 */
function endpointOf(address: string, { user, address: own, password }: MailConfig) {
  const url = new URL(address);
  const { protocol, hostname, port } = url;
  const secure = protocol.endsWith("s:");
  const mayBeClear = !secure && LOOPBACK_NAMES.includes(hostname);
  const target = { host: hostOf(url).toLowerCase(), port: Number(port || PORTS[protocol]) };
  return {
    options: {
      ...{ ...target, secure, proxy: proxyOf(target) },
      ...{ auth: { user: user ?? own, pass: password }, connectionTimeout: CONNECT_MS, greetingTimeout: CONNECT_MS },
      ...(mayBeClear && { tls: { rejectUnauthorized: false } }),
    },
    needsStartTls: !secure && !mayBeClear,
  };
}

function proxyOf(target: { host: string; port: number }): string | undefined {
  try {
    return proxyFor({ ...target, isSecure: true })?.href;
  } catch (error) {
    throw unanswered(error);
  }
}

/** The fields of either library's errors. */
interface ServerError extends Error {
  code?: string;
  command?: string;
  authenticationFailed?: boolean;
  serverResponseCode?: string;
  mailboxMissing?: boolean;
  responseText?: string;
  responseCode?: number;
}

const wordsOf = ({ responseText, message }: ServerError, { password }: MailConfig) =>
  tlsFaultIn(message)?.cause ?? oneLine((responseText ?? message).replaceAll(password, "…"), 200);

/** What the IMAP library has thrown, as a failed call. */
export function imapFailure(error: ServerError, config: MailConfig): CallFailed {
  if (error.mailboxMissing) return new CallFailed(404, NO_FOLDER);
  const isRefused = error.authenticationFailed && error.responseText && error.serverResponseCode !== "UNAVAILABLE";
  return new CallFailed(isRefused ? 401 : 0, `IMAP: ${wordsOf(error, config)}`);
}

function smtpFailure(error: ServerError, config: MailConfig): CallFailed {
  const [{ code, command, responseCode = 0 }, words] = [error, `SMTP: ${wordsOf(error, config)}`];
  if (code === "ETLS" || (!responseCode && tlsFaultIn(error.message)))
    return new CallFailed(0, words, { isUncertain: false });
  // Only a connection that breaks once the mail is on its way leaves a doubt, and the library does not say when it broke.
  if (!responseCode)
    return new CallFailed(0, words, {
      isUncertain: !/ECONNREFUSED|ENOTFOUND|EAI_AGAIN|Greeting|Connection timeout/.test(words),
    });
  if (responseCode < 500) return new CallFailed(503, words, { isUncertain: false });
  if (code === "EAUTH" || responseCode === 530) return new CallFailed(401, words);
  // Gmail's daily limit passes, though its number says otherwise.
  if (words.includes("5.4.5")) return new CallFailed(429, words, { retryAfterMs: 3600_000 });
  return new CallFailed(["RCPT TO", "DATA"].includes(command ?? "") || responseCode === 552 ? 400 : 503, words, {
    isUncertain: false,
  });
}

/** Signs in, and opens the channel's folder for reading alone, so that no mail is ever marked or moved. */
export async function openFolder(config: MailConfig, signal: AbortSignal) {
  const { options, needsStartTls } = endpointOf(config.imap, config);
  const client = new ImapFlow({
    ...options,
    doSTARTTLS: needsStartTls || undefined,
    logger: false,
    maxIdleTime: IDLE_MS,
    disableAutoIdle: true,
  });
  using opened = new DisposableStack();
  opened.defer(() => client.close());
  opened.use(addAbortListener(signal, () => client.close()));
  // A close follows each error.
  client.on("error", () => {});
  try {
    await client.connect();
    const folder = await client.mailboxOpen(config.watch ?? "INBOX", { readOnly: true });
    const owned = opened.move();
    return { client, folder, [Symbol.dispose]: () => owned.dispose() };
  } catch (error) {
    throw imapFailure(error as ServerError, config);
  }
}

export function connectSmtp(address: string, config: MailConfig) {
  const { options, needsStartTls } = endpointOf(address, config);
  const transport = createTransport({
    ...{ ...options, requireTLS: needsStartTls, opportunisticTLS: !needsStartTls, socketTimeout: 2 * 60_000 },
    ...{ disableFileAccess: true, disableUrlAccess: true },
  });
  const fail = (error: ServerError) => Promise.reject(smtpFailure(error, config));
  return {
    send: (mail: Parameters<typeof transport.sendMail>[0]) => transport.sendMail(mail).catch(fail),
    verify: () => transport.verify().catch(fail),
  };
}

/** The end of a sentence that lists them. */
async function folderNames(config: MailConfig): Promise<string> {
  using inbox = await openFolder({ ...config, watch: undefined }, AbortSignal.timeout(2 * CONNECT_MS));
  const names = (await inbox.client.list()).map(({ path }) => oneLine(path, 100));
  return `: ${names.slice(0, MOST_FOLDERS_NAMED).join(", ")}${names.length > MOST_FOLDERS_NAMED ? " and more" : ""}`;
}

/** These addresses are typed by hand, so one that cannot be reached is refused too. */
export async function checkServers(config: MailConfig): Promise<void> {
  const refuse =
    (field: string) =>
    async ({ status, message }: CallFailed) => {
      if (message === NO_FOLDER)
        throw new TandemError(
          "invalid_request",
          `"config.watch" is ${config.watch}, but ${NO_FOLDER}. Write it as the server lists it${await folderNames(config).catch(() => "")}.`,
        );
      if (status !== 401)
        throw new TandemError(
          "invalid_request",
          `"config.${field}" cannot be used (${message}). ${tlsFaultIn(message)?.fix ?? "Check its host and port."}`,
        );
      throw new TandemError(
        "invalid_request",
        `The server does not accept "config.password" for ${config.user ?? config.address} (${message}). Make a new app password.`,
      );
    };
  using _folder = await openFolder(config, AbortSignal.timeout(2 * CONNECT_MS)).catch(refuse("imap"));
  if (config.smtp && !config.watch) await connectSmtp(config.smtp, config).verify().catch(refuse("smtp"));
}
