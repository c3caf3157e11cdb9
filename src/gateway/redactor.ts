/**
 * Local servers take any word as a key ("ollama"), and masking a word would garble the work that an answer carries.
 * An error carries none, and is where keys are quoted. `any` is for secrets that were checked when they were stored.
 */
const SHORTEST_SECRET = { answer: 16, error: 4, any: 1 };

/** A shorter piece of base64 would turn up by chance. */
const SHORTEST_ENCODED = 9;

/** Of the secrets that were added later, such as renewed tokens, the latest are kept. */
const MAX_ADDED = 8;

/** No secret has a line break, or any other byte that is not printable ASCII. */
const isPrintable = (code: number) => code >= 0x20 && code <= 0x7e;

/** A mask that is as long as the secret, so that the lengths which a header or a format states stay right. */
export const asterisks = (found: string) => "*".repeat(found.length);

/** Masks secrets that a server sends back, be they plain, escaped for JSON, HTML or a URL, or in base64 or hex. */
export function createRedactor(
  secrets: string[],
  kind: keyof typeof SHORTEST_SECRET,
  mask: (found: string) => string = () => "[redacted]",
) {
  const known = new Set<string>();
  let [pattern, longest] = [/(?!)/g, 0];

  /** Masks these too from now on, also in the streams that are open. */
  function add(...more: string[]): void {
    const fresh = more.filter((secret) => secret.length >= SHORTEST_SECRET[kind] && !known.has(secret));
    if (fresh.length === 0) return;
    for (const secret of fresh) known.add(secret);
    for (const oldest of [...known].slice(0, -MAX_ADDED)) if (!secrets.includes(oldest)) known.delete(oldest);
    // One secret may be the start of another.
    const spellings = [...new Set([...known].flatMap(spellingsOf))].sort((one, other) => other.length - one.length);
    longest = spellings[0]?.length ?? 0;
    // Servers lower a name's case, and differ in that of an escape.
    pattern = new RegExp(spellings.map(RegExp.escape).join("|"), "gi");
  }
  add(...secrets);
  const text = (input: string) => input.replace(pattern, mask);

  /**
   * Where a secret that is not whole yet could begin. This must not depend on what the secrets are: whoever can make
   * a server echo a guess would learn from the delay whether one begins so.
   */
  function undecidedFrom(input: string): number {
    let at = input.length;
    while (at > 0 && input.length - at < longest - 1 && isPrintable(input.charCodeAt(at - 1))) at--;
    return at;
  }

  /** Holds back only the end of an unfinished line. */
  async function* stream(chunks: AsyncIterable<Buffer>) {
    let held = "";
    for await (const chunk of chunks) {
      // Latin-1 maps bytes to characters one to one, so a chunk may end anywhere.
      const input = held + chunk.toString("latin1");
      const undecided = undecidedFrom(input);
      let [masked, from] = ["", 0];
      for (const { 0: found, index } of input.matchAll(pattern)) {
        if (index >= undecided) break;
        masked += input.slice(from, index) + mask(found);
        from = index + found.length;
      }
      held = input.slice(Math.max(from, undecided));
      yield Buffer.from(masked + input.slice(from, undecided), "latin1");
    }
    yield Buffer.from(text(held), "latin1");
  }

  return { add, text, stream };
}

function spellingsOf(secret: string): string[] {
  const encoded = [...inBase64(secret), Buffer.from(secret).toString("hex")];
  return [secret, ...encoded.filter(({ length }) => length >= SHORTEST_ENCODED)].flatMap((form) => {
    const json = JSON.stringify(form).slice(1, -1);
    const html = form.replace(/[&<>"]/g, (sign) => `&${{ "&": "amp", "<": "lt", ">": "gt" }[sign] ?? "quot"};`);
    const inQuery = new URLSearchParams({ "": form }).toString().slice(1);
    return [form, json, json.replaceAll("/", "\\/"), html, encodeURIComponent(form), inQuery];
  });
}

/** The characters that a secret alone decides, at each of the three places that it can have in a longer text. */
function inBase64(secret: string): string[] {
  return [0, 1, 2].flatMap((offset) => {
    const bytes = Buffer.from(" ".repeat(offset) + secret);
    const own = (encoded: string) => encoded.slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
    return [own(bytes.toString("base64")), own(bytes.toString("base64url"))];
  });
}
