import type { ListedPerson } from "../../../../src/core/person.ts";
import { useApi } from "../../api/hooks.ts";
import { LIVE } from "../agents/queries.ts";

export const PERSON = "/api/people/{person}";

export const usePeople = () => useApi("/api/people", LIVE);

export const isActive = ({ removedAt }: ListedPerson) => removedAt === undefined;

/** Those who can sign in, or have a chat account. */
export const useActivePeople = () => usePeople().data?.people.filter(isActive) ?? [];
