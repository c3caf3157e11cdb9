import type { ChannelCalls, Push } from "../../core/ports/attached.ts";
import { audiencesOf, hasScope, type Principal } from "../../core/principal.ts";
import { baseUrl } from "../base-url.ts";
import { eventStream } from "../event-stream.ts";
import type { Uses } from "../services.ts";

/** One request of an attached client, whose token has been found good for the channel. */
export interface ClientRequest {
  channel: string;
  principal: Principal;
  request: Request;
}

/** What a request can do on its channel. MCP and the plain routes both come through here. */
export function accessChannel(
  services: Uses<"tokens" | "log" | "attached" | "publicUrl">,
  { channel, principal, request }: ClientRequest,
) {
  const { tokens, log, attached } = services;

  const answers = hasScope(principal, "agent:write");
  const done = { ok: true };

  return {
    answers,

    join: (id: string, client: string, via: "mcp" | "bridge") =>
      attached.presence.join({ id, channel, client, via, answers, principalId: principal.id }),

    /** A second reply with the same `key` is the same reply. */
    calls(session: string | undefined, key?: string): ChannelCalls {
      const caller = { channel, session };
      return {
        pending: () => attached.pending(channel),
        "next-message": ({ wait }) =>
          attached.next({ ...caller, principalId: principal.id, signal: request.signal }, wait),
        reply: (input) => attached.reply(caller, input, key),
        release: (input) => attached.release(channel, input).then(() => done),
        react: (input) => attached.react(channel, input).then(() => done),
        edit: (input) => attached.edit(channel, input, audiencesOf(principal)).then(() => done),
        permission: (input) => attached.relay(caller, input),
        async download({ file_id }) {
          const { name, mimeType, bytes } = await attached.file(channel, file_id, audiencesOf(principal));
          const { token, expires_at } = await tokens.mintDownload(principal, channel, file_id);
          const path = `/api/download?ticket=${token}`;
          return { url: baseUrl(request, services) + path, path, expires_at, name, mimeType, size: bytes.length };
        },
      };
    },

    stream(session: string, frame: (push: Push) => { event: string; data: unknown }): Response {
      const after = Number(/^\d{1,15}$/.exec(request.headers.get("last-event-id") ?? "") ?? 0);
      return eventStream((send, end) => {
        const gone = new AbortController();
        async function forward() {
          for await (const push of attached.follow({ channel, session, signal: gone.signal }, after)) {
            const { event, data } = frame(push);
            send(event, data, push.id);
          }
        }
        forward()
          .catch((err) => log.warn({ err, channel }, "a session's stream broke off"))
          .finally(end);
        return () => gone.abort();
      });
    },
  };
}
