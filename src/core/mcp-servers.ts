import { z } from "zod";

/** One of an agent's remote MCP servers, and how Tandem gets in. */
export const ListedMcpServer = z.object({
  agent: z.string(),
  name: z.string(),
  url: z.string().optional().describe("Absent if the agent no longer has this server, and a secret is left over."),
  access: z.enum(["none", "token", "hub", "sign-in"]).describe("What Tandem adds to each call."),
  hasToken: z.boolean().describe("Whether a token or other headers are stored."),
  hasSignIn: z.boolean().describe("Whether a sign-in is stored, though it may be for a former address."),
  signedInAt: z.string().optional(),
  problem: z.string().optional().describe("Why the owner has to sign in again."),
  attempt: z
    .object({ error: z.string().optional().describe("Why it has failed. Absent while it waits for the browser.") })
    .optional()
    .describe("A sign-in that was begun and has not succeeded."),
});
export type ListedMcpServer = z.infer<typeof ListedMcpServer>;

const field = (length: number) => z.string().trim().min(1).max(length);

export const SignInOptions = z
  .strictObject({
    clientId: field(2000).optional().describe("For a server at which Tandem cannot register by itself."),
    clientSecret: field(2000)
      .regex(/^[\x20-\x7e]*$/, "must be one line of plain ASCII")
      .optional(),
    scope: field(2000).optional().describe("What to ask for, separated by spaces. By default, what the server names."),
  })
  .refine(({ clientId, clientSecret }) => clientId || !clientSecret, 'needs a "clientId" with its "clientSecret"');
export type SignInOptions = z.infer<typeof SignInOptions>;

export const BegunSignIn = z.object({
  url: z.string().describe("For the owner to open in a browser."),
  redirectUri: z.string().describe("Where that browser is sent afterwards."),
  sharedWith: z.array(z.string()).describe("The other people and groups who may use the agent, and so this sign-in."),
});
export type BegunSignIn = z.infer<typeof BegunSignIn>;

export const McpTool = z.object({ name: z.string(), description: z.string() });
export type McpTool = z.infer<typeof McpTool>;
