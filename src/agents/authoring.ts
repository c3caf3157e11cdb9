import { randomBytes } from "node:crypto";
import { hasHostPaths } from "../core/agent.ts";
import { TandemError } from "../core/errors.ts";
import { TAGS, type Writer } from "../core/ports/vault.ts";
import { EMBEDDED, noteKey, parseNoteKey, type Vaults } from "../core/ports/vaults.ts";
import type { Db } from "../db/database.ts";
import { readMark, saveMark } from "../db/settings.ts";
import type { Definition, Definitions } from "./definitions.ts";
import { canonical, FIELDS, fieldOf } from "./fields.ts";
import type { Identities } from "./identity/identities.ts";
import { checkNames } from "./names.ts";
import { findAgent } from "./roster.ts";
import { requireDefining } from "./routing.ts";
import { readSpec, type SpecContext } from "./spec.ts";

const OWNER: Writer = { kind: "owner" };

/** For reading a name, before it is known on which machine the paths are. */
const UNCHECKED = { check: () => undefined };

export const ASSISTANT = {
  metadata: {
    name: "assistant",
    description: "Answers questions, keeps notes and sets reminders.",
    vault: { access: "write", notes: "all" },
  },
  content: [
    "You are a personal assistant. People write to you in a chat, so answer briefly and plainly.",
    "Keep what is worth remembering in the notes vault, and look there before you ask for something twice.",
  ].join("\n"),
};

interface Draft {
  content: string;
  metadata: Record<string, unknown>;
}

export interface AuthoringDeps {
  db: Db;
  vaults: Vaults;
  definitions: Definitions;
  identities: Identities;
  specContext: SpecContext;
}

export type Authoring = ReturnType<typeof createAuthoring>;

/** Writes definition notes in the owner's name. An invalid one is refused before anything is written. */
export function createAuthoring({ db, vaults, definitions, identities, specContext }: AuthoringDeps) {
  async function check(draft: Draft, definedIn: string, noteId?: string): Promise<string> {
    const { spec } = readSpec(draft, definedIn, specContext);
    await checkNames(db, noteId, spec);
    return spec.name;
  }

  /** In a cluster, host paths that name no worker stay with the one that they had, or else are this node's. */
  function pinFor(metadata: Draft["metadata"], definedIn: string, worker = specContext.cluster?.self.name) {
    if (!specContext.cluster || Object.hasOwn(canonical(metadata), "worker")) return {};
    const { spec } = readSpec({ content: "", metadata: { ...metadata, worker } }, definedIn, specContext);
    return hasHostPaths(spec) ? { worker } : {};
  }

  async function create({ content, metadata: given }: Draft, definedIn = EMBEDDED): Promise<Definition> {
    await requireDefining(db, definedIn);
    const vault = vaults.get(definedIn);
    const stated = withoutNulls(asNoteMetadata(given));
    const metadata = { ...stated, ...pinFor(stated, definedIn) };
    const usual = `Agents/${await check({ content, metadata }, definedIn)}`;
    const path = (await vault.get(usual)) ? `${usual}-${randomBytes(3).toString("hex")}` : usual;
    const { id } = await vault.create({ path, content, metadata, tags: [TAGS.definition] }, OWNER);
    await vaults.caughtUp(definedIn);
    await identities.rewriteNow(definedIn);
    return definitions.get(noteKey(definedIn, id));
  }

  /** Changes the fields that are given; `null` removes one. */
  async function edit(noteId: string, changes: Partial<Draft>): Promise<Definition> {
    const { note, serving } = await definitions.get(noteId);
    const { vault, id } = parseNoteKey(noteId);
    const stated = asNoteMetadata(changes.metadata ?? {});
    const otherSpellings = Object.keys(note.metadata).filter((key) => Object.hasOwn(stated, fieldOf(key) ?? key));
    const metadata = { ...removing(otherSpellings), ...stated };
    const merged = () => withoutNulls({ ...note.metadata, ...metadata });
    Object.assign(metadata, pinFor(merged(), vault, serving?.worker));
    await check({ content: changes.content ?? note.content, metadata: merged() }, vault, noteId);
    await vaults.get(vault).update(id, { content: changes.content, metadata, force: true }, OWNER);
    await vaults.caughtUp(vault);
    await identities.rewriteNow(vault);
    return definitions.get(noteId);
  }

  return {
    create,
    edit,
    pinFor,

    /** Creates the agent in the vault `definedIn`, or makes the one of that name there exactly this. */
    async put(draft: Draft, definedIn = EMBEDDED): Promise<{ definition: Definition; existed: boolean }> {
      const agent = await findAgent(db, readSpec(draft, definedIn, { ...specContext, sandbox: UNCHECKED }).spec.name);
      if (!agent) return { definition: await create(draft, definedIn), existed: false };
      // Whoever writes to that vault may have taken the name, and would come into all that the draft grants.
      if (agent.definedIn !== definedIn) {
        throw new TandemError(
          "name_taken",
          `${agent.name} is an agent of the vault ${agent.definedIn}. Choose another name, or replace it there with --vault ${agent.definedIn}.`,
        );
      }
      const { note } = await definitions.get(agent.definitionId);
      const cleared = removing([
        ...Object.keys(FIELDS),
        ...Object.keys(note.metadata).map((key) => fieldOf(key) ?? key),
      ]);
      const metadata = { ...cleared, ...asNoteMetadata(draft.metadata) };
      return { definition: await edit(agent.definitionId, { content: draft.content, metadata }), existed: true };
    },

    /** Removes the note, and all that the agent was given. Its messages and its private folder stay. */
    async remove(noteId: string): Promise<Definition> {
      const definition = await definitions.get(noteId);
      await vaults.get(definition.vault).remove(parseNoteKey(noteId).id);
      await vaults.caughtUp(definition.vault);
      await identities.erase(noteId);
      await identities.rewriteNow(definition.vault);
      return definition;
    },

    /** Removes the note for an import to replace. The secrets, jobs and channels of its name are left for that agent. */
    async removeForSuccessor(noteId: string): Promise<void> {
      const { vault, id } = parseNoteKey(noteId);
      await identities.disown(noteId, () => vaults.get(vault).remove(id));
      await vaults.caughtUp(vault);
    },

    /** Gives a first start an agent to talk to. Once deleted, it stays deleted. */
    async seed(): Promise<void> {
      if (await readMark(db, "seeded")) return;
      if ((await definitions.list()).length === 0) await create(ASSISTANT);
      await saveMark(db, "seeded", new Date().toISOString());
    },
  };
}

/** Other programs that read these notes expect every value to be text. */
function asNoteMetadata(fields: Record<string, unknown>): Record<string, string | null> {
  return Object.fromEntries(
    Object.entries(fields)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => [
        // Two spellings of one field must both stay, to be refused.
        Object.keys(fields).filter((other) => fieldOf(other) === fieldOf(key)).length === 1
          ? (fieldOf(key) ?? key)
          : key,
        typeof value === "string" || value === null ? value : JSON.stringify(value),
      ]),
  );
}

function removing(keys: string[]): Record<string, null> {
  return Object.fromEntries(keys.map((key) => [key, null]));
}

function withoutNulls(metadata: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(metadata).filter(([, value]) => value !== null));
}
