/** The wall clock has jumped back. */
export interface SetBack {
  byMs: number;
  /** It now shows a time that is known to have passed, so it is more likely wrong than put right. */
  isBehind: boolean;
}

/** What looking after a daemon takes. */
export interface Operations {
  metrics(): Promise<{ text: string; contentType: string }>;
  /** A .tar.gz of the data folder, without the secret key: no route gives away what the stored secrets are. */
  backup(): Promise<{ name: string; archive: ReadableStream<Uint8Array> }>;
  /** Removes what is now older than the settings keep. */
  applyRetention(): Promise<void>;
}
