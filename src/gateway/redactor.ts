const MASK = "[redacted]";

/**
 * Local servers take any word as a key ("ollama"), and masking a word would garble the work that an answer carries.
 * An error carries none, and is where keys are quoted.
 */
const SHORTEST_SECRET = { answer: 16, error: 4 };

/** Masks secrets that a server sends back, be they plain or escaped for JSON or a URL. */
export function createRedactor(secrets: string[], kind: keyof typeof SHORTEST_SECRET) {
  const spellings = [...new Set(secrets.filter(({ length }) => length >= SHORTEST_SECRET[kind]).flatMap(spellingsOf))];
  const longest = Math.max(0, ...spellings.map(({ length }) => length));
  const text = (input: string) => spellings.reduce((masked, spelling) => masked.replaceAll(spelling, MASK), input);

  function safeLength(masked: string): number {
    let at = Math.max(0, masked.length - longest);
    while (at < masked.length && !spellings.some((spelling) => spelling.startsWith(masked.slice(at)))) at++;
    return at;
  }

  /** Holds back only those bytes that could be the start of a secret. */
  async function* stream(chunks: AsyncIterable<Buffer>) {
    let held = "";
    for await (const chunk of chunks) {
      // Latin-1 maps bytes to characters one to one, so a chunk may end anywhere.
      const masked = text(held + chunk.toString("latin1"));
      const safe = safeLength(masked);
      held = masked.slice(safe);
      yield Buffer.from(masked.slice(0, safe), "latin1");
    }
    yield Buffer.from(held, "latin1");
  }

  return { text, stream };
}

function spellingsOf(secret: string): string[] {
  const json = JSON.stringify(secret).slice(1, -1);
  return [secret, json, json.replaceAll("/", "\\/"), encodeURIComponent(secret)];
}
