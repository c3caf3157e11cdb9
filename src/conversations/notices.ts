import type { Row } from "../db/database.ts";

const KINDS = ["approval", "hold", "take-over", "failure", "cap"] as const;

/** What one of Tandem's notices is about, if its key begins with `KIND:ID`. */
export function noticeOf({ source, source_id }: Pick<Row<"messages">, "source" | "source_id">) {
  const [start, id = ""] = source_id.split(":");
  const kind = KINDS.find((one) => one === start);
  return source === "outbound" && kind ? { kind, id } : undefined;
}
