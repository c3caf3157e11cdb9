export interface OAuthTables {
  /** What the OAuth issuer keeps, one row for each object of oidc-provider's. */
  oauth_records: {
    /** Its name for the kind: `Client`, `Interaction`, `Grant`, `AuthorizationCode`, `AccessToken` or `RefreshToken`. */
    kind: string;
    /** For a code or a token, its hash. */
    id: string;
    /** The grant that a code or a token stands on. */
    grant_id: string | null;
    payload_json: string;
    created_at: string;
    /** Null for a client that the owner has approved. */
    expires_at: string | null;
    /** When a code or a refresh token was used up. */
    consumed_at: string | null;
  };
}
