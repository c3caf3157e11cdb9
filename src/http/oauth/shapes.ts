import { z } from "zod";

/** A program that the owner let in to one resource. Its id is that of the grant, and outlasts its tokens. */
export const Client = z.object({
  id: z.string(),
  /** What it calls itself. */
  name: z.string(),
  /** Absent for the embedded vault. */
  channel: z.string().optional(),
  scopes: z.array(z.string()),
  created_at: z.string(),
  /** When it last got a token, which a client in use does about every hour. */
  renewed_at: z.string(),
});
export type Client = z.infer<typeof Client>;

/** What a program asks the owner for. */
export const ConsentRequest = z.object({
  name: z.string(),
  redirectUri: z.string(),
  channel: z.string().optional(),
  scopes: z.array(z.string()),
});
export type ConsentRequest = z.infer<typeof ConsentRequest>;
