import type { ListedPerson } from "../../../../src/core/person.ts";
import { Badge } from "../../ui/status.tsx";

const NAMES = { owner: "Owner", member: "Member", group: "Group" };

export function RoleBadge({ role }: Pick<ListedPerson, "role">) {
  return <Badge tone={role === "owner" ? "info" : "plain"}>{NAMES[role]}</Badge>;
}
