import type { TagDeclaration } from "../../core/ports/vault.ts";
import { type Db, upsert } from "../../db/database.ts";
import { MAX, requireAtMost } from "../capacity.ts";
import { mergeFields } from "../patch.ts";

export async function declaredTags(db: Db, vault: string): Promise<TagDeclaration[]> {
  const rows = await db
    .selectFrom("declared_tags")
    .select("declaration")
    .where("vault", "=", vault)
    .orderBy("tag")
    .execute();
  return rows.map(({ declaration }) => JSON.parse(declaration));
}

export async function declareTag(tx: Db, vault: string, change: TagDeclaration): Promise<TagDeclaration> {
  const declared = await declaredTags(tx, vault);
  const before = declared.find(({ tag }) => tag === change.tag);
  if (!before) requireAtMost(MAX.declaredTags, declared.length + 1, "declared tags", "Delete some.");
  const after = {
    tag: change.tag,
    description: change.description ?? before?.description,
    fields: change.fields ? mergeFields(before?.fields ?? {}, change.fields) : before?.fields,
    parent_names: change.parent_names ?? before?.parent_names,
  };
  requireAtMost(
    MAX.declarationBytes,
    Buffer.byteLength(JSON.stringify(after)),
    "bytes in a declaration",
    "Shorten it.",
  );
  await saveDeclaration(tx, vault, after);
  return after;
}

/** Drops a tag from all declarations, or puts `successor` in its place. A successor keeps a declaration of its own. */
export async function retireDeclaration(tx: Db, vault: string, retired: string, successor?: string): Promise<void> {
  const declared = await declaredTags(tx, vault);
  const heir = declared.some(({ tag }) => tag === successor) ? undefined : successor;
  await tx
    .deleteFrom("declared_tags")
    .where((row) => row.and({ vault, tag: retired }))
    .execute();
  for (const declaration of declared) {
    const tag = declaration.tag === retired ? heir : declaration.tag;
    const parents = declaration.parent_names;
    if (tag === undefined || (tag === declaration.tag && !parents?.includes(retired))) continue;
    const parent_names = parents && [
      ...new Set(parents.flatMap((name) => (name === retired ? (successor ?? []) : name))),
    ];
    await saveDeclaration(tx, vault, { ...declaration, tag, parent_names });
  }
}

const saveDeclaration = (tx: Db, vault: string, declared: TagDeclaration) =>
  upsert(tx, "declared_tags", { vault, tag: declared.tag }, { declaration: JSON.stringify(declared) });
