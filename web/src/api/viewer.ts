import { createContext, use } from "react";
import { FIRST_OWNER } from "../../../src/core/audience.ts";
import type { Answer } from "./client.ts";
import { useApi } from "./hooks.ts";

export const ME = "/api/me";

export type Member = Answer<"GET", typeof ME>;

export const MemberContext = createContext<Member | undefined>(undefined);

/** The member who is signed in, or undefined for an owner. Most routes refuse a member, so ask this before calling one. */
export const useMember = () => use(MemberContext);

/** The id of whoever is signed in. */
export const PersonContext = createContext(FIRST_OWNER);

/** Whoever is signed in. Undefined until that is known. */
export const useSelf = () => useApi(ME, { staleTime: 60_000 }).data?.person;

/** False where a member may only read. */
export function useCanWrite(channel: string): boolean {
  return useMember()?.channels.some(({ name, canWrite }) => name === channel && canWrite) ?? true;
}

/** The name under which this browser stores something private, so that the next person to use it is not shown it. */
export function usePrivateName(name: string): string {
  const person = use(PersonContext);
  return person === FIRST_OWNER ? name : `${person}/${name}`;
}
