import { z } from "zod";
import { parse } from "../../core/parse.ts";
import type { TagDeclaration, Vault, VaultView, Writer } from "../../core/ports/vault.ts";
import { type Db, transact } from "../../db/database.ts";
import { MAX, requireAtMost } from "../capacity.ts";
import { tagDeclaration, tagName } from "../input.ts";
import { canRead } from "../limits-rules.ts";
import { noSuchTag } from "../missing.ts";
import { bareTag } from "../tags.ts";
import { isAddressable, listAll, spellings } from "./listing.ts";
import { ifThere, type Wire } from "./wire.ts";

const Declared = z.object({
  description: z.string().nullish(),
  fields: z.record(z.string(), z.unknown()).nullish(),
  parent_names: z.array(z.string().transform(bareTag)).nullish(),
});
const Tags = z.array(Declared.extend({ name: z.string() }));

export interface RemoteTagsDeps {
  db: Db;
  name: string;
  wire: Wire;
  update: Vault["update"];
}

type TagMethods = Pick<Vault, "declaredTags" | "declareTag" | "removeTag" | "renameTag">;

/** An old vault drops `parent_names`. Limits by tag rest on them, so Tandem then keeps them itself. */
export function remoteTags({ db, name, wire, update }: RemoteTagsDeps): TagMethods {
  async function keptParents(from: Db): Promise<Map<string, string[]>> {
    const row = await from
      .selectFrom("remote_vaults")
      .select("parents_json")
      .where("name", "=", name)
      .executeTakeFirst();
    return new Map(JSON.parse(row?.parents_json ?? "[]"));
  }

  const keepParents = (tag: string, parents: string[] | undefined) =>
    transact(db, async (tx) => {
      const kept = await keptParents(tx);
      if (parents) kept.set(tag, parents);
      else if (!kept.delete(tag)) return;
      requireAtMost(MAX.declaredTags, kept.size, "declared tags", "Delete some.");
      await tx
        .updateTable("remote_vaults")
        .set({ parents_json: JSON.stringify([...kept]) })
        .where("name", "=", name)
        .execute();
    });

  function tidy(tag: string, declared: z.output<typeof Declared>, kept: Map<string, string[]>): TagDeclaration {
    const { description, fields } = declared;
    const parent_names = declared.parent_names ?? kept.get(tag);
    return {
      tag,
      ...(description && { description }),
      ...(fields && { fields }),
      ...(parent_names && { parent_names }),
    };
  }

  async function declaredTags(): Promise<TagDeclaration[]> {
    const tags = await wire.json("GET", "/tags", Tags, { query: { include_schema: true } });
    const kept = await keptParents(db);
    return tags.map((one) => tidy(bareTag(one.name), one, kept)).filter((one) => Object.keys(one).length > 1);
  }

  async function declareTag(input: TagDeclaration): Promise<TagDeclaration> {
    const { tag, ...body } = parse(tagDeclaration, input, "The tag");
    requireAtMost(
      MAX.declarationBytes,
      Buffer.byteLength(JSON.stringify(body)),
      "bytes in a declaration",
      "Shorten it.",
    );
    const declared = await wire.json("PUT", tagPath(tag), Declared, { body });
    if (body.parent_names) await keepParents(tag, declared.parent_names ? undefined : body.parent_names);
    return tidy(tag, declared, await keptParents(db));
  }

  /** Note by note, since the vault's own routes would reach the notes outside `view` too. */
  async function retag(tag: string, successor: string | undefined, writer: Writer, view: VaultView = {}) {
    if (tag === successor) return 0;
    const carriers = (await listAll(wire, [tag])).filter((note) => note.tags.includes(tag));
    const notes = carriers.filter((note) => canRead(view, note));
    requireAtMost(MAX.retagged, notes.length, "notes for one change of a tag", "Untag some of them first.");
    const declared = await declaredTags();
    const own = declared.find((one) => one.tag === tag);
    const children = declared.filter((one) => one.tag !== tag && one.parent_names?.includes(tag));
    if (notes.length + children.length === 0 && !own) throw noSuchTag(tag);

    const heirs = successor === undefined ? [] : [successor];
    for (const { id, updatedAt } of notes) {
      await update(id, { tags: { remove: [tag], add: heirs }, if_updated_at: updatedAt }, writer);
    }
    if (own && successor && !declared.some((one) => one.tag === successor))
      await declareTag({ ...own, tag: successor });
    for (const child of children) {
      await declareTag({
        tag: child.tag,
        parent_names: child.parent_names?.flatMap((one) => (one === tag ? heirs : one)),
      });
    }
    // A vault cannot drop a declaration without taking its tag off every note.
    if (notes.length < carriers.length) return notes.length;
    for (const spelling of spellings([tag])) {
      await ifThere(wire.json("DELETE", tagPath(spelling), z.unknown(), { mayBeMissing: true }));
    }
    await keepParents(tag, undefined);
    return notes.length;
  }

  const tagOf = (text: string) => parse(tagName, text, "The tag");
  return {
    declaredTags,
    declareTag,
    removeTag: async (tag, writer, view) => retag(tagOf(tag), undefined, writer, view),
    renameTag: async (tag, newName, writer, view) => retag(tagOf(tag), tagOf(newName), writer, view),
  };
}

function tagPath(tag: string): string {
  if (!isAddressable(tag)) throw noSuchTag(tag);
  return `/tags/${encodeURIComponent(tag)}`;
}
