import { z } from "zod";
import { EVERYONE } from "../../core/audience.ts";
import { TandemError } from "../../core/errors.ts";
import { MemoryListing, MemoryText } from "../../core/ports/memory.ts";
import { audiencesOf, type Principal, personOf } from "../../core/principal.ts";
import { ok, type Route, route } from "../route.ts";
import type { Uses } from "../services.ts";

const Whose = z.object({ person: z.string().optional().describe("A person or a group. Default: the caller.") });
const OneFile = Whose.extend({
  name: z.string().min(1).max(2000),
});

export function memoryRoutes({ memory, people, chatAccess }: Uses<"memory" | "people" | "chatAccess">): Route[] {
  type Asked = { principal: Principal; params: { channel: string }; query: z.infer<typeof Whose> };

  async function readable({ principal, params: { channel }, query }: Asked) {
    if (principal.channel !== undefined)
      throw new TandemError("forbidden", "An agent's memory spans its channels. Use a token without `--channel`.");
    const self = personOf(principal);
    const whose = await people.narrow(audiencesOf(principal), query.person);
    const owner = await memory.ownerOf(channel, whose === EVERYONE ? self : whose.own);
    if (!owner.shared || !principal.isMember) return { ...owner, canChange: true };
    // A member's own memory stays open to them, and the common one only while they may use the agent.
    if ((await chatAccess.usableChannels(self)).some(({ name, canWrite }) => name === channel && canWrite))
      return { ...owner, canChange: false };
    throw new TandemError("forbidden", `${owner.agent} is not shared with you. The owner can share it.`);
  }

  async function changeable(asked: Asked) {
    const owner = await readable(asked);
    if (owner.canChange) return owner;
    throw new TandemError("forbidden", `${owner.agent} has one memory for everyone, so only an owner can change it.`);
  }

  return [
    route("GET /api/channels/:channel/memory", {
      summary: "List the memory files that a channel's agent keeps for one person or group",
      scope: "agent:read",
      memberScope: "agent:read",
      query: Whose,
      answer: MemoryListing.extend({ agent: z.string(), isShared: z.boolean(), canChange: z.boolean() }),
      async handle(asked) {
        const owner = await readable(asked);
        return {
          agent: owner.agent,
          isShared: owner.shared,
          canChange: owner.canChange,
          ...(await memory.list(owner)),
        };
      },
    }),
    route("DELETE /api/channels/:channel/memory", {
      summary: "Erase all those memory files. A session keeps what it has read until it is reset",
      memberScope: "agent:send",
      query: Whose,
      answer: ok({
        warnings: z.array(z.string()).describe("Names each node that is down, and keeps its files until it starts."),
      }),
      handle: async (asked) => ({ ok: true, ...(await memory.eraseAll(await changeable(asked))) }),
    }),
    route("GET /api/channels/:channel/memory/file", {
      summary: "Read a memory file",
      scope: "agent:read",
      memberScope: "agent:read",
      query: OneFile,
      answer: MemoryText,
      handle: async (asked) => memory.read(await readable(asked), asked.query),
    }),
    route("PUT /api/channels/:channel/memory/file", {
      summary: "Edit a memory file, unless it has changed since that version was read",
      memberScope: "agent:send",
      query: OneFile,
      body: MemoryText,
      answer: MemoryText,
      handle: async (asked) =>
        memory.edit(await changeable(asked), { ...asked.query, ...asked.body, text: asked.body.text.toWellFormed() }),
    }),
    route("DELETE /api/channels/:channel/memory/file", {
      summary: "Erase a memory file, and its line in MEMORY.md",
      memberScope: "agent:send",
      query: OneFile.extend({ version: z.string().optional().describe("Refuses if the file has changed since.") }),
      handle: async (asked) => memory.erase(await changeable(asked), asked.query),
    }),
  ];
}
