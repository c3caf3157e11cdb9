import type { Person } from "../../core/person.ts";

export interface PeopleTables {
  people: {
    id: string;
    name: string;
    /** The name in lower case, which no two share. */
    name_key: string;
    role: Person["role"];
    agents_json: string;
    shared_tags_json: string;
    daily_budget_usd: number | null;
    created_at: string;
    removed_at: string | null;
  };
  /** Whose an account or a group at a chat service is. Null once that person has been deleted, which keeps it shut out. */
  chat_accounts: { transport: string; party: string; person: string | null };
}
