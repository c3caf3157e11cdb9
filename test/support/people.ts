import { expect } from "vitest";
import { poll } from "./poll.ts";

/** Adds a member, and gives the ways to act as them. */
export async function addMember(tandem, name, grants = {}) {
  const { person } = await tandem.api("POST", "/api/people", { name, agents: ["assistant"], ...grants });
  const { token } = await tandem.api("POST", "/api/tokens", { person: name });
  const member = {
    ...{ id: person.id, name, token },
    request: (method, path, body) => tandem.request(method, path, body, token),
    api: (method, path, body) => tandem.api(method, path, body, token),
    send: async (channel, text) => (await member.api("POST", `/api/channels/${channel}/send`, { text })).id,
    texts: async (channel) =>
      (await member.api("GET", `/api/channels/${channel}/messages`)).messages.map(({ text }) => text),

    async ask(channel, text) {
      const { message, replies } = await tandem.outcome(await member.send(channel, text));
      expect(message).toMatchObject({ state: "answered" });
      return replies.at(-1)?.text;
    },

    tool: (channel, tool, input = {}) => member.ask(channel, `TOOL mcp__tandem__${tool} ${JSON.stringify(input)}`),

    /** Waits for the one request that is put to them. */
    async approval() {
      const pending = async () => (await member.api("GET", "/api/approvals")).approvals;
      await poll(pending).toHaveLength(1);
      return (await pending())[0];
    },
  };
  return member;
}
