import { isIP } from "node:net";
import type { z } from "zod";
import type { AgentSpec, EditableFields, EgressRule, Mount, Origin } from "../core/agent.ts";
import type { Definition } from "./definitions.ts";
import { FIELDS, fieldOf } from "./fields.ts";
import { vaultGrant } from "./spec.ts";

interface Editable {
  /** What the note asks for. A pending field is as last approved, so that an edit of it grants nothing by the way. */
  fields: EditableFields;
  /** What the note says where that could not be read, by key. Such a field is at its default in `fields`. */
  unread: Record<string, string>;
  /** While the note is invalid, the fields in which it differs from what is in service. */
  notInService: string[];
}

/** Reads a definition field by field, so that one bad field hides none of the others. */
export function editable({ note, pending, reason, warnings, status, serving, vault }: Definition): Editable {
  const writable = writableIn({ definedIn: vault, definedInFolder: serving?.definedInFolder });
  const byField = Map.groupBy(Object.entries(note.metadata), ([key]) => fieldOf(key));
  const unread = (byField.get(undefined) ?? []).filter(([key]) =>
    [reason, ...warnings].some((remark) => remark?.startsWith(`"${key}"`)),
  );
  const asked = Object.entries(FIELDS).map(([field, schema]): [string, unknown] => {
    const [first, second] = byField.get(field) ?? [];
    const read = schema.safeParse(first?.[1]);
    if (first && (second || !read.success)) unread.push([field, first[1]]);
    return [field, writable(field, read.success ? read.data : schema.safeParse(undefined).data)];
  });
  const differs = ([field, value]: [string, unknown]) =>
    serving && !isAlike(value, writable(field, serving[field as keyof AgentSpec]));
  const approved = pending.flatMap(({ field, approved }) =>
    field === "name" && approved === undefined ? [] : [[field, writable(field, approved)]],
  );
  const { description } = note.metadata;
  const written = [...asked, ["systemPrompt", note.content.trim()] as [string, unknown]];
  return {
    fields: {
      ...Object.fromEntries([...written, ...approved]),
      description: typeof description === "string" ? description : "",
    },
    unread: Object.fromEntries(
      unread.map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]),
    ),
    notInService: status === "error" ? written.filter(differs).map(([field]) => field) : [],
  };
}

/** The edit that puts each pending field back to what the owner last approved. */
export function withoutPending({ pending, vault, serving }: Definition): {
  content?: string;
  metadata: Record<string, unknown>;
} {
  const writable = writableIn({ definedIn: vault, definedInFolder: serving?.definedInFolder });
  const { systemPrompt, ...metadata } = Object.fromEntries(
    pending.map(({ field, approved }) => [field, writable(field, approved) ?? null]),
  );
  return { content: typeof systemPrompt === "string" ? systemPrompt : undefined, metadata };
}

export function formatEgress({ host, port }: EgressRule): string {
  return `${isIP(host) === 6 ? `[${host}]` : host}${port ? `:${port}` : ""}`;
}

/** A field's value as a note at `origin` may state it, with nothing in it that Tandem fills in. */
const writableIn =
  (origin: Origin) =>
  (field: string, value: unknown): unknown => {
    switch (field) {
      case "egress":
        return (value as EgressRule[]).map(formatEgress);
      case "mounts":
        return (value as Partial<Mount>[]).map(writableMount);
      case "vault": {
        const vault = vaultGrant(value as z.output<typeof FIELDS.vault>, origin);
        return { ...vault, name: vault.name === origin.definedIn ? undefined : vault.name };
      }
      default:
        return value;
    }
  };

function writableMount({ hostPath, mountPath, mode, shared }: Partial<Mount>): Partial<Mount> {
  // A shared mount that names no folder is given one in Tandem's own state, which no note may name.
  const isGiven = shared !== undefined && hostPath?.endsWith(`/tandem/shared/${shared}`);
  return {
    hostPath: isGiven ? undefined : hostPath,
    mountPath: mountPath === hostPath ? undefined : mountPath,
    mode,
    shared,
  };
}

function isAlike(one: unknown, other: unknown): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}
