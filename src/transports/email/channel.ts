import { type Channel, type ChannelHost, NO_CHAT } from "../../core/ports/channel.ts";
import type { MailConfig } from "./config.ts";
import { chatOf } from "./head.ts";
import { type Item, listen, type Sort } from "./listen.ts";
import { readMail, readWatched } from "./reading.ts";
import { createSender, type Letter } from "./send.ts";
import { NO_FOLDER } from "./servers.ts";
import { tlsFaultIn } from "./tls-faults.ts";

/** One mailbox, put together. It either talks with the people who are let in, or watches a folder and sends nothing. */
export function openMailbox(config: MailConfig, host: ChannelHost): Channel<Item, Letter> {
  const { address, smtp, watch } = config;

  /** Goes by the headers alone, so that no stranger's mail is ever fetched. */
  const sort: Sort = async (head) => {
    const { address: from, isOurs, robotsHeader } = head;
    if (isOurs) return { refusal: "Tandem has sent it." };
    if (watch) return { chat: NO_CHAT };
    if (from === address) return { refusal: "It is from the mailbox's own address. Write from another." };
    if (robotsHeader) return { refusal: `A program has sent it, as its ${robotsHeader} header shows.` };
    return (await host.admitted()).has(from) ? { chat: chatOf(head) } : { refusal: "Its sender has not been let in." };
  };

  return {
    listen: (inbox, signal) => listen(config, host, sort, inbox, signal),
    ...(smtp && !watch
      ? { read: ([item]) => readMail(config, host, item), ...createSender(smtp, config, host) }
      : { readEvent: (item) => readWatched(config, item) }),

    diagnose({ status, message }) {
      if (message === NO_FOLDER) {
        const fix = `Make it again, or name another with \`tandem channel add ${host.name} --watch FOLDER\`.`;
        return { kind: "folder", detail: `${address} no longer has the folder ${watch}.`, fix };
      }
      const tls = tlsFaultIn(message);
      if (tls) return { kind: "tls", detail: `The server of ${address} cannot be used (${message}).`, fix: tls.fix };
      if (status !== 401) return undefined;
      const fix = `Make a new app password, and store it: \`tandem channel add ${host.name} --transport email\`. Mail waits until then.`;
      return { kind: "token", detail: `The server does not accept the password of ${address} (${message}).`, fix };
    },

    async status() {
      const doing = !(await host.state.get("cursor"))
        ? "is connecting"
        : watch
          ? `is watched, in ${watch}`
          : "is listening";
      return [{ status: "ok", detail: `${address} ${doing}.` }];
    },
  };
}
